"""Fits LightGBM, alone or under fairlearn's ExponentiatedGradient. Runs in an environment that has both."""

import json
import sys
import time

import numpy as np
import pandas as pd
from fairlearn.reductions import EqualizedOdds, ExponentiatedGradient
from lightgbm import LGBMClassifier


def main(given: str, method: str) -> None:
    data = np.load(given)
    frame = pd.DataFrame(data["features"]).astype(dict.fromkeys(data["categorical"].tolist(), "category"))
    train, test = frame[: len(data["label"])], frame[len(data["label"]) :]
    trees, started = LGBMClassifier(verbose=-1, n_jobs=1), time.process_time()
    if method == "lightgbm":
        trees.fit(train, data["label"])
        seconds, chance = time.process_time() - started, trees.predict_proba(test)[:, 1]
        predicted = chance >= 0.5
    else:
        known = data["attribute"] >= 0
        mixture = ExponentiatedGradient(trees, EqualizedOdds())
        mixture.fit(train[known], data["label"][known], sensitive_features=data["attribute"][known])
        seconds, predicted = time.process_time() - started, mixture.predict(test, random_state=0) == 1
        # It gives decisions only. Its members' chances, mixed by its weights, are the kindest score to take AUC on.
        members = ((mixture.predictors_[index], weight) for index, weight in mixture.weights_.items() if weight)
        chance = sum(weight * member.predict_proba(test)[:, -1] for member, weight in members)
    print(json.dumps({"seconds": seconds, "chance": chance.tolist(), "predicted": predicted.tolist()}))


if __name__ == "__main__":
    main(*sys.argv[1:])

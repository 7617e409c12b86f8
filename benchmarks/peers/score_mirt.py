"""Scores answers to a 3PL bank with PyPI's mirt: the posterior's mean and standard deviation."""

import json
import sys

import mirt
import numpy as np

data = np.load(sys.argv[1])
slope, difficulty, guessing = data["items"].T.copy()
model = mirt.ThreeParameterLogistic(n_items=len(slope))
model.set_parameters(discrimination=slope, difficulty=difficulty, guessing=guessing)
model._is_fitted = True  # it scores only a model that it takes for fitted
prior = {"prior_mean": data["prior"][:1], "prior_cov": data["prior"][1:, None] ** 2}
found = mirt.fscores(model, data["correct"].astype(np.int32), method="EAP", n_quadpts=151, **prior)
ability, error = found.theta.ravel().tolist(), found.standard_error.ravel().tolist()
print(json.dumps({"version": mirt.__version__, "ability": ability, "standard_error": error}))

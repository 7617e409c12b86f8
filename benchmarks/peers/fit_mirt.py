"""Fits and scores a 2PL with PyPI's mirt, at its fastest: no standard errors, and the better of its two EM modes."""

import json
import sys
import time

import mirt
import numpy as np
from scipy.special import expit
from scipy.stats import mannwhitneyu

data, repeats = np.load(sys.argv[1]), int(sys.argv[2])
matrix = np.full(data["shape"], -1, np.int32)
matrix[data["learner"], data["exercise"]] = data["correct"]
runs = []
for accelerate in ("squarem", "none") * repeats:
    began = time.perf_counter()
    fit = mirt.fit_mirt(matrix, "2PL", compute_standard_errors=False, accelerate=accelerate)
    ability = mirt.fscores(fit, matrix).theta.ravel()
    runs.append((time.perf_counter() - began, fit.model.parameters, ability))
seconds, parameters, ability = min(runs, key=lambda run: run[0])
learner, exercise, right = data["test_learner"], data["test_exercise"], data["test_correct"]
chance = expit(parameters["discrimination"][exercise] * (ability[learner] - parameters["difficulty"][exercise]))
auc = mannwhitneyu(chance[right], chance[~right]).statistic / (right.sum() * (~right).sum())
print(json.dumps({"version": mirt.__version__, "seconds": seconds, "auc": auc}))

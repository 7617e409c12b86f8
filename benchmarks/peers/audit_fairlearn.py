"""Bootstraps three rates by group with fairlearn's MetricFrame."""

import json
import sys
import time

import numpy as np
from fairlearn.metrics import MetricFrame, false_positive_rate, selection_rate, true_positive_rate

data, resamples = dict(np.load(sys.argv[1])), int(sys.argv[2])
began = time.process_time()
frame = MetricFrame(
    metrics={"tpr": true_positive_rate, "fpr": false_positive_rate, "rate": selection_rate},
    y_true=data["label"].astype(int),
    y_pred=data["predicted"].astype(int),
    sensitive_features=data["group"],
    n_boot=resamples,
    ci_quantiles=[0.025, 0.975],
    random_state=0,
)
print(json.dumps({"seconds": time.process_time() - began, "eo": frame.difference()["tpr"]}))

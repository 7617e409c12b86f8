"""Runs candidates through catsim's usual step: maximum information, and then maximum likelihood."""

import json
import sys
import time
from importlib.metadata import version

import numpy as np
from catsim.estimation import NumericalSearchEstimator
from catsim.item_bank import ItemBank
from catsim.selection import MaxInfoSelector

data, length = np.load(sys.argv[1]), int(sys.argv[2])
bank, selector, estimator = ItemBank(data["items"]), MaxInfoSelector(), NumericalSearchEstimator()
abilities, sheets, began = [], data["correct"], time.process_time()
for sheet in sheets:
    ability, asked, answers = 0.0, [], []
    for _ in range(length):
        asked.append(selector.select(item_bank=bank, administered_items=asked, est_theta=ability))
        answers.append(bool(sheet[asked[-1]]))
        ability = estimator.estimate(
            item_bank=bank, administered_items=asked, response_vector=answers, est_theta=ability
        )
    abilities.append(float(ability))
seconds = (time.process_time() - began) / (len(sheets) * length)
print(json.dumps({"version": version("catsim"), "seconds": seconds, "abilities": abilities}))

"""Simulated predictions whose true gaps are known."""

import numpy as np
from scipy.special import expit

from app.core.evaluation.audit import gaps
from app.core.evaluation.audit.auditor import Auditor
from app.core.evaluation.audit.inputs import Attribute, Judged


def predicted_cohort(sizes, shifts, each, random):
    """Groups whose mean abilities are `shifts`. The model misjudges each learner, so their errors go together."""
    codes = np.arange(len(sizes)).repeat(sizes)
    ability = np.take(shifts, codes) + random.standard_normal(len(codes))
    believed = 1.2 * ability + 0.5 * random.standard_normal(len(codes))
    person = np.arange(len(codes)).repeat(each)
    easiness = random.standard_normal(len(person))
    label = random.random(len(person)) < expit(ability[person] + easiness)
    chance = expit(believed[person] + easiness)
    return Judged(person, label, chance >= 0.5, chance), codes


def estimates(sizes, shifts, random, resamples, each):
    judged, codes = predicted_cohort(sizes, shifts, each, random)
    attribute = Attribute("group", list(map(str, range(len(sizes)))), codes)
    rates = Auditor(judged, len(codes), resamples=resamples, seed=int(random.integers(2**31))).rates(attribute)[2]
    return {name: gaps.gap(rates, name) for name in gaps.METRICS}


def coverage(sizes, shifts, cohorts, resamples=300, each=15):
    """The share of cohorts whose interval holds each metric's true value. With no gap, the rest are false alarms."""
    random, truth = np.random.default_rng(0), dict.fromkeys(gaps.METRICS, 0.0)
    if any(shifts):
        ends = estimates([1_500_000 // each] * 2, [min(shifts), max(shifts)], random, 0, each)
        truth = {name: found.value for name, found in ends.items()}
    found = [estimates(sizes, shifts, random, resamples, each) for _ in range(cohorts)]
    return {name: np.mean([one[name].low <= value <= one[name].high for one in found]) for name, value in truth.items()}

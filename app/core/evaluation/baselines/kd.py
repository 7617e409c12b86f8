"""Knowledge distillation (Chai et al., 2022) as in FairWISA: an overfitted teacher's chances replace the labels."""

from dataclasses import replace
from functools import lru_cache

from torch import Tensor

from app.core.cognitive.fairness.free_training import cross_entropy
from app.core.evaluation.comparison.bench import Method
from app.core.evaluation.comparison.responses import ResponseBench

TEACHER_PRIOR = 0.1


@lru_cache(maxsize=1)
def _taught(bench: ResponseBench) -> Tensor:
    teacher = bench.fitted(cross_entropy(bench.label), replace(bench.schedule, prior_weight=TEACHER_PRIOR))
    return teacher.logits(bench.person, bench.cohort.responses.exercise)


def train(bench: ResponseBench, temperature: float) -> Tensor:
    return bench.fit(cross_entropy((_taught(bench) / temperature).sigmoid()))


METHOD = Method("kd", "KD", train, "temperature", (1, 4, 16, 64))

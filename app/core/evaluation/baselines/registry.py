"""The tables of methods and sweeps, for each kind of data."""

from dataclasses import dataclass
from typing import Generic

from app.core.evaluation.baselines import arl, eiil, f_attr, fair_rf, fairint, fairwisa, fc, kd, pr, reg_eo, shrinkage
from app.core.evaluation.comparison.bench import B, Bench, Informed, Method
from app.core.evaluation.comparison.records import RecordBench
from app.core.evaluation.comparison.responses import ResponseBench

BASE = Method[Bench]("base", "The base model", lambda bench, _: bench.base)


@dataclass(frozen=True)
class Catalogue(Generic[B]):
    """`default` names the method that the others are set against."""

    default: str
    methods: list[Method[B] | Informed[B]]
    sweeps: list[Method[B] | Informed[B]]


RESPONSES = Catalogue[ResponseBench](
    fairwisa.DEFAULT.name,
    [
        BASE,
        fairwisa.SHIPPED,
        fairwisa.DEFAULT,
        fairwisa.PUBLISHED,
        shrinkage.METHOD,
        reg_eo.METHOD,
        arl.METHOD,
        kd.METHOD,
        eiil.METHOD,
        f_attr.METHOD,
    ],
    [*fairwisa.SWEEPS],
)
RECORDS = Catalogue[RecordBench](
    fairint.DEFAULT.name,
    [
        BASE,
        fairint.AUTOINT,
        fairint.SHIPPED,
        fairint.DEFAULT,
        fairint.PENALTY,
        shrinkage.METHOD,
        arl.METHOD,
        fair_rf.METHOD,
        fairint.PUBLISHED,
        fc.METHOD,
        pr.METHOD,
    ],
    fairint.SWEEPS,
)

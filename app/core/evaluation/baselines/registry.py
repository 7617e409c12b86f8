"""The tables of methods and sweeps, for each kind of data."""

from dataclasses import dataclass
from typing import Generic

from app.core.evaluation.baselines import attribute_aware, attribute_free, fairint, fairwisa
from app.core.evaluation.comparison.bench import B, Bench, Informed, Method
from app.core.evaluation.comparison.records import RecordBench
from app.core.evaluation.comparison.responses import ResponseBench

BASE = Method[Bench]("base", "The base model", lambda bench, _: bench.base)
FACTORS = (1, 0.8, 0.6, 0.45, 0.3, 0.2, 0.1)
SHRINKAGE = Method("shrinkage", "Plain shrinkage (a control)", attribute_free.shrinkage, "factor", FACTORS)
ARL = Method("arl", "ARL", attribute_free.arl, "strength", (0, 0.25, 0.5, 1, 2))
F_ATTR = Informed("f-attr", "F_Attr", attribute_aware.f_attr, "alpha", (1, 4, 16))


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
        SHRINKAGE,
        Method("reg-eo", "Reg_EO", attribute_free.reg_eo, "weight", (0, 0.1, 0.2, 0.4, 0.8, 1.6)),
        ARL,
        Method("kd", "KD", attribute_free.kd, "temperature", (1, 4, 16, 64)),
        Method("eiil", "EIIL", attribute_free.eiil, "weight", (0, 0.3, 1, 3, 10, 30)),
        F_ATTR,
    ],
    fairwisa.SWEEPS,
)
RECORDS = Catalogue[RecordBench](
    fairint.DEFAULT.name,
    [
        BASE,
        fairint.AUTOINT,
        fairint.SHIPPED,
        fairint.DEFAULT,
        fairint.PENALTY,
        SHRINKAGE,
        ARL,
        Method("fair-rf", "FairRF", attribute_free.fair_rf, "weight", (0, 0.5, 1, 2, 4)),
        fairint.PUBLISHED,
        Informed("fc", "FC", attribute_aware.fc, "weight", (0.05, 0.15, 0.3, 1)),
        Informed("pr", "PR", attribute_aware.pr, "weight", (0.3, 1, 3, 10)),
    ],
    fairint.SWEEPS,
)

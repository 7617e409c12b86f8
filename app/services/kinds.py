"""The table of kinds of data."""

from app.services.cognitive.trainer import ResponseTrainer
from app.services.tabular.trainer import RecordTrainer
from app.services.trainer import Trainer

TRAINERS: dict[str, type[Trainer]] = {trainer.kind: trainer for trainer in (ResponseTrainer, RecordTrainer)}

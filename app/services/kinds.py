"""The table of kinds of data."""

from app.services.records.trainer import RecordTrainer
from app.services.responses.trainer import ResponseTrainer
from app.services.training.trainer import Trainer

TRAINERS: dict[str, type[Trainer]] = {trainer.kind: trainer for trainer in (ResponseTrainer, RecordTrainer)}

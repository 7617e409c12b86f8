"""The table of backbones. The cheapest comes first, and wins a tie."""

from app.core.tabular.backbones.autoint import AutoInt
from app.core.tabular.backbones.base import RecordBackbone
from app.core.tabular.backbones.mlp import Mlp

BACKBONES: dict[str, type[RecordBackbone]] = {backbone.name: backbone for backbone in (Mlp, AutoInt)}

"""The networks that a base model can be. The cheapest comes first, and wins a tie."""

from app.core.tabular.backbones.autoint import AutoInt
from app.core.tabular.backbones.base import Backbone
from app.core.tabular.backbones.mlp import Mlp

BACKBONES: dict[str, type[Backbone]] = {backbone.name: backbone for backbone in (Mlp, AutoInt)}

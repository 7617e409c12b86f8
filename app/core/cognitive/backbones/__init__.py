"""The models that FairWISA can run on."""

from app.core.cognitive.backbones.base import Backbone
from app.core.cognitive.backbones.irt import Irt

BACKBONES: dict[str, type[Backbone]] = {backbone.name: backbone for backbone in (Irt,)}

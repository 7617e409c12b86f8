"""The table of backbones."""

from app.core.cognitive.backbones.base import Backbone
from app.core.cognitive.backbones.factors.backbone import Concept, Mirt, MirtConcept
from app.core.cognitive.backbones.irt.backbone import Irt
from app.core.cognitive.backbones.irt.one_parameter import Irt1pl
from app.core.cognitive.backbones.irt.three_parameter import Irt3pl
from app.core.cognitive.backbones.ncdm.backbone import Ncdm

BACKBONES: dict[str, type[Backbone]] = {
    backbone.name: backbone for backbone in (Irt, Irt1pl, Irt3pl, Mirt, Concept, MirtConcept, Ncdm)
}

"""The table of backbones."""

from app.core.cognitive.backbones.base import Backbone
from app.core.cognitive.backbones.concept import Concept
from app.core.cognitive.backbones.irt import Irt
from app.core.cognitive.backbones.irt_1pl import Irt1pl
from app.core.cognitive.backbones.irt_3pl import Irt3pl
from app.core.cognitive.backbones.mirt import Mirt
from app.core.cognitive.backbones.mirt_concept import MirtConcept
from app.core.cognitive.backbones.ncdm import Ncdm

BACKBONES: dict[str, type[Backbone]] = {
    backbone.name: backbone
    for backbone in (
        Irt,
        Irt1pl,
        Irt3pl,
        Mirt,
        Concept,
        MirtConcept,
        Ncdm,
    )
}

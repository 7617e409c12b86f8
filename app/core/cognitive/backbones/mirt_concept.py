"""`mirt` and `concept` in one model, fitted together."""

from app.core.cognitive.backbones.mirt import Mirt


class MirtConcept(Mirt):
    """Offsets take what the Q-matrix explains, and the further dimensions take what it misses."""

    name = "mirt-concept"
    needs_q_matrix = True
    offsets = True

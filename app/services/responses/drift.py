"""How a version does on the responses that came after it was trained."""

from dataclasses import replace

import torch

from app.core.cognitive.backbones.validation import left_out
from app.core.evaluation import drift
from app.core.progress import ignore
from app.services.registry.loaded import Loaded
from app.services.serving.exercise_index import ExerciseIndex
from app.storage import queries
from app.storage.codecs.packs import Unpacked
from app.storage.database import Database, Row

MOST_PACKS = 10_000


def measure(database: Database, loaded: Loaded, version: Row) -> drift.Drift:
    """Each new response is predicted from its learner's other responses, as held-out ones were.

    The latest encounter is judged even where a diagnosis rests on the first, since that is what has happened since.
    """
    scorer, known = loaded.responses, len(loaded.responses.exercise_index)
    dataset_id, seen = version["dataset_id"], version["lineage"]["dataset_sequence"] or 0
    with database.read() as connection:
        ids = queries.responses.learners_since(connection, dataset_id, seen, MOST_PACKS)
        stored = Unpacked(queries.responses.of_learners(connection, dataset_id, ids))
        answers = loaded.codes.indexed(connection, stored.answers(), ExerciseIndex(scorer.exercise_index))
    is_new = stored.upload[stored.corrections.standing] > seen
    latest = answers.counted("last-attempt" if scorer.model.repeats == "last-attempt" else "latest")
    latest = latest[answers.exercise[latest] < known]  # one for each of `responses`
    responses = replace(scorer.evidence(answers, len(stored.learner_ids)), weight=None)
    logit = left_out(scorer.model.backbone, responses, ignore)[1] if len(responses) else torch.empty(0)
    new, outcome = torch.as_tensor(is_new[latest]), torch.as_tensor(answers.correct[latest])
    rows = int(is_new.sum())
    unknown = float((answers.exercise[is_new] >= known).sum() / max(1, rows))
    return drift.measure(logit[new], outcome[new], unknown_share=unknown, rows=rows, exercise=responses.exercise[new])

"""The names that the field gives to the columns of logs and Q-matrices. The first of each is ours."""

from app.tables.wanted import Role

LEARNER_NAMES = (
    "learner_id",
    "user_id",
    "student_id",
    "anon_student_id",
    "pupil_id",
    "learner",
    "user",
    "student",
    "pupil",
)
ID_NAMES = (*LEARNER_NAMES, "id")
EXERCISE_NAMES = ("exercise_id", "item_id", "problem_id", "question_id", "exer_id", "exercise", "item", "question")
CORRECT_NAMES = ("correct", "is_correct", "answered_correctly", "score")
TIME_NAMES = ("timestamp", "answered_at", "submitted_at", "start_time", "datetime")
ORDER_NAMES = ("order_id",)
CONCEPT_NAMES = ("concept_id", "skill_id", "knowledge_code", "concepts", "concept", "skills", "skill")


def usual(
    names: tuple[str, ...],
    given: str | None,
    remembered: str | None = None,
    *,
    required: bool = True,
    lists: bool = False,
) -> Role:
    """The column that is given, or else remembered, or else has our name, or else the one that has another's."""
    if remembered == "" and given is None:
        given = ""
    first = 2 if lists else 1  # ASSISTments has `skill_id` beside other names for the concept
    return Role([remembered, *names[:first]] if remembered else names[:first], names[first:], given, required, lists)

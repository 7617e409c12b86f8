"""Adaptive tests."""

from functools import partial
from typing import Annotated

from fastapi import Path, Query, Request, Response

from app.api.answering import answer_with, as_json
from app.api.guard import Admin, MayTest, keyed_router
from app.api.parameters import AppState, DemoName, IdempotencyKey, body_examples, example
from app.api.state import state_of
from app.services.sessions import administration, transcripts
from app.services.sessions.shapes import Answered, NextRequest, Progress, SessionRequest, SessionState, Transcript
from app.services.sessions.transcripts import ListedSession, SessionQuery
from app.storage.paging import Page

router = keyed_router("Adaptive tests")

SessionId = Annotated[str, Path(max_length=64, pattern=r"^\w+$", description="From POST /sessions.", **example("ID"))]
START = body_examples(
    fixed_length={"model": "demo", "max_exercises": 20},
    pass_or_fail={"model": "demo", "learner_id": "u0017", "cut_score": 0.5, "max_exposure": 0.5},
)
NEXT = body_examples(demo={"model": "demo", "responses": [{"exercise_id": "e04", "correct": 1}], "max_exercises": 20})
ANSWER = body_examples(demo={"exercise_id": "NEXT_EXERCISE_ID", "correct": 1})


@router.post("/sessions", summary="Start a test", status_code=201, response_model=SessionState)
async def start_session(
    principal: MayTest, request: Request, body: Annotated[SessionRequest, START], key: IdempotencyKey
) -> Response:
    """It stays on the version that it begins on. Settings that cannot be met are refused now."""
    start = partial(administration.start, state_of(request).versions, principal, request=body, idempotency_key=key)
    return await answer_with(request, principal, body.model, start, status=201)


@router.post("/sessions/{id}/responses", summary="Answer the exercise being asked", response_model=SessionState)
async def answer_session(
    principal: MayTest, request: Request, id: SessionId, body: Annotated[Answered, ANSWER]
) -> Response:
    """Sending an answer again changes nothing. Any other answer to an exercise that is not being asked gets 409."""
    state = state_of(request)
    return as_json(await state.batcher.run(administration.answer, state.versions, item=(principal, id, body)))


@router.get("/sessions/{id}", summary="Resume a test", response_model=SessionState)
def read_session(principal: MayTest, state: AppState, id: SessionId) -> Response:
    return as_json(administration.read(state.versions, principal, id))


@router.get("/sessions/{id}/transcript", summary="Read a test's transcript")
def read_transcript(principal: MayTest, state: AppState, id: SessionId) -> Transcript:
    """Each exercise, answer, estimate and setting. A finished test's is kept, and so is its version."""
    return transcripts.transcript(state.versions, principal, id)


@router.get("/models/{name}/sessions", summary="List a model's sessions")
def list_sessions(
    principal: Admin, state: AppState, name: DemoName, query: Annotated[SessionQuery, Query()]
) -> Page[ListedSession]:
    """Oldest first. These are personal data."""
    with state.database.read() as connection:
        return transcripts.list_sessions(connection, principal, name, query)


@router.delete("/sessions/{id}", summary="Delete a session", status_code=204)
def delete_session(principal: Admin, state: AppState, id: SessionId) -> None:
    """With its transcript. Answers that it logged stay in the dataset."""
    with state.database.write() as connection:
        transcripts.delete_session(connection, principal, id)
    state.database.empty_log()


@router.post("/next-exercise", summary="Choose the next exercise, with no session", response_model=Progress)
async def next_exercise(principal: MayTest, request: Request, body: Annotated[NextRequest, NEXT]) -> Response:
    """For services that keep their own state. Nothing is stored. Name a version by number, so that it cannot change."""
    return await answer_with(request, principal, body.model, partial(administration.next_exercise, request=body))

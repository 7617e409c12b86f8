"""Small calls that arrive together are served together.

Most of what one costs is fixed: a query, a commit's flush, NumPy's calls, and a thread's turn at the interpreter. A
call never waits for company. Its batch begins after it has come, so it sees all that was committed by then.
"""

import asyncio
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from typing import Any, TypeVar

from sqlalchemy.exc import InterfaceError, OperationalError, TimeoutError

from app.services.auth.principal import caller

Item = TypeVar("Item")
Result = TypeVar("Result")

MOST = 32
DATABASE_FAULTS = (OperationalError, InterfaceError, TimeoutError)


class Together:
    def __init__(self) -> None:
        self._waiting: dict[Hashable, list[tuple[Any, asyncio.Future[Any]]]] = {}
        self._tasks: set[asyncio.Task[None]] = set()  # the loop holds them only weakly
        self._threads = ThreadPoolExecutor(40)  # lanes that wait for a lock must leave threads for those that read

    async def run(
        self,
        work: Callable[..., Sequence[Result]],
        *shared: Hashable,
        item: object,
        apart_by: Hashable = None,
        in_thread: bool = True,
    ) -> Result:
        """This item's result of `work(*shared, items)`.

        A batch has one value of `apart_by`, and one caller, so access is checked as it is for one item. If `work`
        raises, it must have stored nothing: each item is then tried alone, so that none fails another.
        """
        loop, lane = asyncio.get_running_loop(), (work, shared, apart_by, in_thread, caller.get())
        if lane not in self._waiting:
            self._waiting[lane] = []
            task = loop.create_task(self._drain(lane, partial(work, *shared), in_thread))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        future: asyncio.Future[Result] = loop.create_future()
        self._waiting[lane].append((item, future))
        return await future

    async def _drain(self, lane: Hashable, work: Callable[[list[Any]], Sequence[Any]], in_thread: bool) -> None:
        waiting, loop = self._waiting[lane], asyncio.get_running_loop()
        try:
            while batch := waiting[:MOST]:
                del waiting[:MOST]
                serve = partial(_outcomes, work, [item for item, _ in batch])
                outcomes = (
                    await loop.run_in_executor(self._threads, copy_context().run, serve) if in_thread else serve()
                )
                for (_, future), outcome in zip(batch, outcomes, strict=True):
                    if not future.cancelled():
                        (future.set_exception if isinstance(outcome, Exception) else future.set_result)(outcome)
        finally:
            del self._waiting[lane]


def _outcomes(work: Callable[[list[Item]], Sequence[Result]], items: list[Item]) -> Sequence[Result | Exception]:
    try:
        return work(items)
    except Exception as error:
        # A commit whose connection broke may have gone through.
        if len(items) == 1 or isinstance(error, DATABASE_FAULTS):
            return [error] * len(items)
    return [outcome for item in items for outcome in _outcomes(work, [item])]

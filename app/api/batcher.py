"""Small calls that arrive together are served together.

Most of what one costs is fixed: a query, a commit's flush, NumPy's calls, and a thread's turn at the interpreter. A
call never waits for company. Its batch begins after it has come, so it sees all that was committed by then.
"""

import asyncio
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

from app.storage.faults import UNREACHABLE

Item = TypeVar("Item")
Result = TypeVar("Result")

MOST = 32
PASSES = 2  # of the loop, which a call that has already arrived takes to get from its socket to its lane


class Batcher:
    def __init__(self) -> None:
        self._waiting: dict[Hashable, list[tuple[Any, asyncio.Future[Any]]]] = {}
        self._tasks: set[asyncio.Task[None]] = set()  # the loop holds them only weakly
        self._threads = ThreadPoolExecutor(40)  # lanes that wait for a lock must leave threads for those that read

    async def run(
        self,
        work: Callable[..., Sequence[Result]],
        *shared: Hashable,
        item: object,
        lane: Hashable = None,
        in_thread: bool = True,
    ) -> Result:
        """This item's result of `work(*shared, items)`.

        A batch has one `lane`, and may have several callers. If `work` raises, it must have stored nothing: each item
        is then tried alone, so that none fails another.
        """
        loop, lane = asyncio.get_running_loop(), (work, shared, lane, in_thread)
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
            for _ in range(0 if in_thread else PASSES):
                await asyncio.sleep(0)
            while batch := waiting[:MOST]:
                del waiting[:MOST]
                serve = partial(_outcomes, work, [item for item, _ in batch])
                outcomes = await loop.run_in_executor(self._threads, serve) if in_thread else serve()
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
        if len(items) == 1 or isinstance(error, UNREACHABLE):
            return [error] * len(items)
    return [outcome for item in items for outcome in _outcomes(work, [item])]


def in_turn(calls: list[Callable[[], object]]) -> list[object]:
    """Work for calls that share only a thread. An error is a result, so that what the others stored is answered."""
    results: list[object] = []
    for call in calls:
        try:
            results.append(call())
        except UNREACHABLE as error:  # the rest would each wait as long to fail
            return results + [error] * (len(calls) - len(results))
        except Exception as error:
            results.append(error)
    return results

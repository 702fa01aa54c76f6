"""The threads that run plain steps.

Such a step cannot be stopped, so one that has timed out may keep its thread for good. In the standard
library's pool, a few of those would starve all other steps, and one would keep the process from exiting.
"""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any

_Work = tuple[Callable[[], Any], Future[Any]]


class Threads:
    """Work never waits for a thread: the worker's slots are what limits them."""

    def __init__(self) -> None:
        self._work: SimpleQueue[_Work | None] = SimpleQueue()
        self._idle = threading.Semaphore(0)

    def submit(self, call: Callable[[], Any]) -> Future[Any]:
        """`call` must not raise."""
        if not self._idle.acquire(blocking=False):
            threading.Thread(target=self._serve, name="headrace-step", daemon=True).start()
        future: Future[Any] = Future()
        self._work.put((call, future))
        return future

    def close(self) -> None:
        self._work.put(None)

    def _serve(self) -> None:
        while work := self._work.get():
            self._do(*work)
            # An idle thread must not keep its last step's inputs alive.
            del work
        self.close()

    def _do(self, call: Callable[[], Any], future: Future[Any]) -> None:
        wanted = future.set_running_or_notify_cancel()
        result = call() if wanted else None
        # Before the result, so that the step that follows finds this thread free.
        self._idle.release()
        if wanted:
            future.set_result(result)

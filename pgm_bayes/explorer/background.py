"""Long work on a thread of its own, so that the kernel can still hear the Stop button.

The thread sends nothing, since some front ends, such as Colab, do not show what a thread sends.
The browser asks how far it is.
"""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Generic, TypeVar

from pgm_bayes.errors import PgmBayesError
from pgm_bayes.runtime.progress import observed_by

Result = TypeVar("Result")


class Background(Generic[Result]):
    """Work that has started. Its `outcome` comes to hold its result or its error."""

    def __init__(self, work: Callable[[], Result]) -> None:
        self.outcome: Future[Result] = Future()
        self._started = time.monotonic()
        self._stage = "Searching"
        self._stop = threading.Event()
        threading.Thread(target=self._run, args=(work,), daemon=True).start()

    @property
    def progress(self) -> str:
        """How far the work is, in words."""
        stage = "Stopping" if self._stop.is_set() else self._stage
        return f"{stage}; {time.monotonic() - self._started:.0f} s so far."

    def stop(self) -> None:
        """Ask the work to end at its next step."""
        self._stop.set()

    def _run(self, work: Callable[[], Result]) -> None:
        try:
            with observed_by(self._observe):
                result = work()
            self._check()
        except Exception as error:
            self.outcome.set_exception(error)
        else:
            self.outcome.set_result(result)

    def _check(self) -> None:
        if self._stop.is_set():
            raise PgmBayesError("Stopped, so nothing was changed.")

    def _observe(self, label: str, n_done: int) -> None:
        self._check()
        self._stage = f"{label}, step {n_done + 1:,}"

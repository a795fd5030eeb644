"""Long work on a thread of its own, so that the kernel can still hear the Stop button."""

import threading
import time
from collections.abc import Callable
from typing import Any

from pgm_bayes.errors import PgmBayesError
from pgm_bayes.runtime.progress import observed_by

_REPORT_SECONDS = 0.5


class Background:
    """Work that has started. `report` gets its progress in words, and `finish` its result or its error."""

    def __init__(
        self,
        work: Callable[[], Any],
        report: Callable[[str], None],
        finish: Callable[[Any, Exception | None], None],
    ) -> None:
        self._work, self._report, self._finish = work, report, finish
        self._started = self._reported = time.monotonic()
        self._stop = threading.Event()
        self.thread = threading.Thread(target=self._run, daemon=True)
        self.thread.start()

    def stop(self) -> None:
        """Ask the work to end at its next step."""
        self._stop.set()

    def _run(self) -> None:
        try:
            with observed_by(self._observe):
                result = self._work()
            self._check()
        except Exception as error:
            self._finish(None, error)
        else:
            self._finish(result, None)

    def _check(self) -> None:
        if self._stop.is_set():
            raise PgmBayesError("Stopped, so nothing was changed.")

    def _observe(self, label: str, n_done: int) -> None:
        self._check()
        if (now := time.monotonic()) - self._reported >= _REPORT_SECONDS:
            self._reported = now
            self._report(f"{label}, step {n_done + 1:,}; {now - self._started:.0f} s so far.")

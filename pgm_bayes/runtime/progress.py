"""Progress bars for long work: in a terminal or a notebook, and silent elsewhere."""

import contextlib
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from typing import TypeAlias, TypeVar

Item = TypeVar("Item")
# It is given a loop's label and the number of items done. It may raise, to stop the work.
Observer: TypeAlias = Callable[[str, int], None]
QUIET_SECONDS = 1.0
_outermost = threading.Lock()
_observer: ContextVar[Observer | None] = ContextVar("observer", default=None)


@contextlib.contextmanager
def observed_by(observer: Observer) -> Iterator[None]:
    """Report this thread's progress to a function, in place of a bar."""
    token = _observer.set(observer)
    try:
        yield
    finally:
        _observer.reset(token)


def progress(items: Iterable[Item], label: str, total: int | None = None) -> Iterator[Item]:
    """Yield the items. Only the outermost loop gets a bar, and only once it proves slow."""
    if (observer := _observer.get()) is not None:
        for n_done, item in enumerate(items):
            observer(label, n_done)
            yield item
        return
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if not watched or not _outermost.acquire(blocking=False):
        yield from items
        return
    try:
        from tqdm import tqdm

        yield from tqdm(items, label, total, leave=False, delay=QUIET_SECONDS)
    finally:
        _outermost.release()

"""Progress bars for long work: in a terminal or a notebook, and silent elsewhere."""

import contextlib
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from typing import Any, TypeAlias, TypeVar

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
    screen = _screen()
    if screen is None or not _outermost.acquire(blocking=False):
        yield from items
        return
    try:
        from tqdm import tqdm

        yield from tqdm(items, label, total, leave=False, file=screen, delay=QUIET_SECONDS)
    finally:
        _outermost.release()


class _CellOutput:
    """A line in a notebook cell that each write replaces, and that takes no room once it is blank.

    A bar on stderr would leave an empty strip, since a notebook keeps every stream that it opens.
    """

    encoding = "utf-8"

    def __init__(self) -> None:
        self._handle: Any = None

    def write(self, text: str) -> None:
        from IPython.display import display

        bundle = {"text/plain": text.strip()} if text.strip() else {}
        if self._handle is not None:
            self._handle.update(bundle, raw=True)
        elif bundle:
            self._handle = display(bundle, raw=True, display_id=True)


def _screen() -> Any:
    """Where a bar would be seen, if anywhere."""
    # Spyder's console runs a kernel too, but cannot replace an output.
    if "spyder_kernels" in sys.modules:
        return sys.stderr
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if hasattr(shell, "kernel"):
        return _CellOutput()
    return sys.stderr if sys.stderr is not None and sys.stderr.isatty() else None

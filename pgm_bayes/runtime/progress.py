"""Progress bars for long work: in a terminal or a notebook, and silent elsewhere."""

import sys
import threading
from collections.abc import Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")
QUIET_SECONDS = 1.0
_outermost = threading.Lock()


def progress(items: Iterable[Item], label: str, total: int | None = None) -> Iterator[Item]:
    """Yield the items. Only the outermost loop gets a bar, and only once it proves slow."""
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if not watched or not _outermost.acquire(blocking=False):
        yield from items
        return
    try:
        from tqdm import tqdm

        yield from tqdm(items, label, total, leave=False, delay=QUIET_SECONDS)
    finally:
        _outermost.release()

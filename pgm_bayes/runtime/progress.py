"""Progress bars for long work: in a terminal or a notebook, and silent elsewhere."""

import sys
import threading
import time
from collections.abc import Iterable, Iterator, Sized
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
    started, bar = time.monotonic(), None
    try:
        for done, item in enumerate(items, 1):
            yield item
            if bar is not None:
                bar.update()
            elif time.monotonic() - started > QUIET_SECONDS:
                from tqdm import tqdm

                total = len(items) if isinstance(items, Sized) else total
                bar = tqdm(desc=label, total=total, initial=done, leave=False)
    finally:
        _outermost.release()
        if bar is not None:
            bar.close()

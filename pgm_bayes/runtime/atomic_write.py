"""Writing a file whole or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterable
from pathlib import Path

from pgm_bayes.errors import PgmBayesError

PathLike = str | os.PathLike[str]


def write_whole(path: PathLike, content: bytes | Iterable[bytes]) -> None:
    """Write beside the file, then swap it in, so that a failure leaves the old one intact."""
    target = Path(os.path.realpath(Path(path).expanduser()))
    draft = target.with_name(f".{uuid.uuid4().hex}.part")
    pieces = [content] if isinstance(content, bytes) else content
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        if target.exists() and not target.is_file():  # A device or a pipe cannot be swapped.
            with open(target, "wb") as file:
                file.writelines(pieces)
            return
        try:
            with open(draft, "xb") as file:
                file.writelines(pieces)
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            os.replace(draft, target)
        finally:
            draft.unlink(missing_ok=True)
    except PgmBayesError:  # From whatever makes the pieces.
        raise
    except OSError as error:
        raise PgmBayesError(f"Cannot write {os.fspath(path)}: {error.strerror}.") from error

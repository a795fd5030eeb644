"""R quotes every label and leaves a missing cell as a bare NA. The parsers drop that difference."""

import re

import numpy as np

from pgm_bayes.io.tables.cell_types import ABSENT

_QUOTED = re.compile(r'"(?:[^"]++|"")*+"')
_BARE_VALUES = {"na", "nan", "inf", "true", "false"}


def quotes_labels(head: str, separator: str) -> bool:
    """Whether some text is quoted that need not be, and no word below the first quote is bare."""
    if '"' not in head:
        return False
    special = re.compile(rf'[{re.escape(separator)}"\r\n]')
    if all(special.search(found[0][1:-1]) for found in _QUOTED.finditer(head)):
        return False
    rest = _QUOTED.sub("", head[head.index('"') :])
    cells = map(str.strip, set(special.split(rest)))
    return not any(cell[:1].isalpha() and cell.lower() not in _BARE_VALUES for cell in cells)


def with_bare_na_absent(text: bytes, separator: str) -> bytes:
    """The text with `ABSENT` for each cell that is an unquoted NA."""
    if b"NA" not in text:
        return text
    characters = np.frombuffer(bytearray(b"\n" + text + b"\n"), np.uint8)
    starts = np.flatnonzero(characters == ord("N"))
    starts = starts[characters[starts + 1] == ord("A")]
    ends = list(f"{separator}\r\n ".encode())
    starts = starts[np.isin(characters[starts - 1], ends) & np.isin(characters[starts + 2], ends)]
    n_quotes_before = np.searchsorted(np.flatnonzero(characters == ord('"')), starts)
    starts = starts[n_quotes_before % 2 == 0]
    characters[starts], characters[starts + 1] = ABSENT.encode()
    return characters[1:-1].tobytes()

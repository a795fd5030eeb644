"""Writing CSV that a spreadsheet opens safely."""

import re
from collections.abc import Iterable, Iterator

import pandas as pd

from pgm_bayes.runtime.atomic_write import PathLike, write_whole

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"[+-]?[0-9]*\.?[0-9]+([eE][+-]?[0-9]+)?")


def csv_text(frame: pd.DataFrame, header: bool = True) -> str:
    """The table without its index. Text that would run as a formula gets an apostrophe first."""
    columns = [_escaped(series) for _, series in frame.items()]
    safe = pd.DataFrame(dict(enumerate(columns)))
    names = [str(_escape(name)) for name in frame.columns]
    # With both characters in the line end, a cell that holds either of them is quoted.
    return str(safe.to_csv(index=False, header=header and names, lineterminator="\r\n"))


def write_csv(frames: Iterable[pd.DataFrame], path: PathLike) -> None:
    """Write a table's chunks, with the byte-order mark that Excel needs if it is not plain ASCII."""

    def pieces() -> Iterator[bytes]:
        for number, frame in enumerate(frames):
            text = csv_text(frame, header=number == 0)
            yield text.encode(
                "utf-8" if number > 0 or text.isascii() else "utf-8-sig", "backslashreplace"
            )

    write_whole(path, pieces())


def _escaped(series: pd.Series) -> pd.Series:
    if series.dtype.kind in "iufbM":
        return series
    # `Series.map` would turn whole numbers beside a hole into floats.
    return pd.Series(list(map(_escape, series.astype(object))), series.index, object)


def _escape(value: object) -> object:
    risky = isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value)
    return f"'{value}" if risky else value

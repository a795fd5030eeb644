"""`read_table`."""

from pathlib import Path

import pandas as pd

from pgm_bayes.io.arff import parse_arff
from pgm_bayes.runtime.files import PathLike


def read_table(path: PathLike) -> pd.DataFrame:
    """Read a CSV or ARFF file."""
    if Path(path).suffix.lower() == ".arff":
        return parse_arff(Path(path).read_text("utf-8-sig"))
    return pd.read_csv(path)

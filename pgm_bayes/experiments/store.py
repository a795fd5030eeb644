"""Finished folds on disk, each under a hash of everything that could change its result."""

import contextlib
import hashlib
import importlib.metadata
import io
import json
import platform
import zipfile
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd

import pgm_bayes
from pgm_bayes.experiments.folds import Outcome
from pgm_bayes.runtime.arrays import Array
from pgm_bayes.runtime.atomic_write import PathLike, write_whole


def versions() -> dict[str, str]:
    """The versions that a result may depend on."""
    packages = ("numpy", "pandas", "scipy", "scikit-learn", "numba")
    found = {name: importlib.metadata.version(name) for name in packages}
    return {"python": platform.python_version(), "pgm_bayes": pgm_bayes.__version__, **found}


def data_digest(X: Any, y: pd.Series) -> str:
    """A hash of the values, their types and the column names, but not of the index."""
    digest = hashlib.sha256(b"" if isinstance(X, pd.DataFrame) else joblib.hash(X).encode())
    for name, column in [*(X.items() if isinstance(X, pd.DataFrame) else ()), (y.name, y)]:
        declared = column.cat.categories.tolist() if hasattr(column, "cat") else None
        digest.update(repr((name, column.dtype, declared)).encode())
        values = column.map(repr) if column.dtype == object else column
        digest.update(pd.util.hash_pandas_object(values, index=False).to_numpy().tobytes())
    return digest.hexdigest()


class Store:
    """A folder of folds. Without a folder, nothing is kept."""

    def __init__(self, folder: PathLike | None, reuse: bool = True) -> None:
        self.reuse = reuse
        self.folder = None if folder is None else Path(folder, "folds")
        self.versions = versions()

    def path(self, data: str, model: str | None, train: Array, test: Array) -> Path | None:
        """Where this model's outcome on this split belongs."""
        if self.folder is None or model is None:
            return None
        key = (
            json.dumps([data, model, self.versions, len(train)]).encode()
            + train.tobytes()
            + test.tobytes()
        )
        return self.folder / f"{hashlib.sha256(key).hexdigest()[:32]}.npz"

    def get(self, path: Path | None) -> Outcome | None:
        """A finished fold. A damaged file counts as none."""
        if path is not None and self.reuse:
            with (
                contextlib.suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile),
                open(path, "rb") as file,
                np.load(file, allow_pickle=False) as saved,
            ):
                outcome = Outcome(saved["predicted"], saved["probabilities"])
                outcome.fit_seconds, outcome.predict_seconds = saved["seconds"].tolist()
                outcome.warnings = saved["warnings"].tolist()
                outcome.description = json.loads(saved["description"].item())
                return outcome
        return None

    def put(self, path: Path | None, outcome: Outcome) -> None:
        """Keep a fold, unless it failed: a failure is tried again next time."""
        if path is not None and not outcome.error:
            buffer = io.BytesIO()
            np.savez(
                buffer,
                predicted=outcome.predicted,
                probabilities=outcome.probabilities,
                seconds=[outcome.fit_seconds, outcome.predict_seconds],
                description=json.dumps(outcome.description),
                warnings=np.array(outcome.warnings, str),
            )
            write_whole(path, buffer.getvalue())

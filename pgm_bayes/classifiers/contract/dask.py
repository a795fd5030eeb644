"""Predictions for a Dask DataFrame, which are made on the workers."""

import copy
import functools
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from pgm_bayes.classifiers.contract.decisions import accuracy_counts
from pgm_bayes.data.tables.frames import as_frame, is_dask
from pgm_bayes.data.tables.partitioned_table import PartitionedTable, check_same_rows
from pgm_bayes.data.tables.table import as_table
from pgm_bayes.errors import warn
from pgm_bayes.runtime.arrays import Array

Method = TypeVar("Method", bound=Callable[..., Array])


def by_partition(method: Method) -> Method:
    """Let a prediction method take a Dask DataFrame, and give a lazy Dask array."""

    @functools.wraps(method)
    def predict(model: Any, X: Any) -> Any:
        if not is_dask(X):
            return method(model, X)
        import dask.array

        from pgm_bayes.runtime.dask_partitions import has_unstable_order

        table: Any = as_table(X)
        if has_unstable_order(X):
            warn(
                "X comes from a Dask shuffle, which can order rows differently each time that it "
                "is computed. To match predictions to rows, call persist() on the DataFrame first."
            )
        work = getattr(_snapshot(model), method.__name__)
        empty = work(as_frame(X._meta))  # This finds a missing column now, and not on a worker.
        shape = (np.nan, *empty.shape[1:])
        blocks = [
            dask.array.from_delayed(task, shape, meta=empty) for task in table.parts.mapped(work)
        ]
        return dask.array.concatenate(blocks, allow_unknown_chunksizes=True)

    return predict  # type: ignore[return-value]


def dask_accuracy_counts(model: Any, X: Any, y: Any, sample_weight: Any) -> Array:
    """`accuracy_counts` on a Dask DataFrame. Only those numbers come back."""
    table = PartitionedTable.from_dask(X)
    columns = [table.aligned(y, "y")]
    if sample_weight is not None:
        columns.append(table.aligned(sample_weight, "sample_weight"))
    extras = [column.parts for column in columns]
    return table.parts.reduced(
        functools.partial(_accuracy_counts, _snapshot(model)), np.add, *extras
    )  # type: ignore[no-any-return]


def _snapshot(model: Any) -> Any:
    """The model as it is now, whatever is fitted later, on one thread since Dask has its own."""
    return copy.copy(model).set_params(n_jobs=1)


def _accuracy_counts(model: Any, X: Any, y: Any, weights: Any = None) -> Array:
    check_same_rows(X, y)
    if weights is not None:
        check_same_rows(X, weights)
        weights = weights.to_numpy(float)[:, 0]
    return accuracy_counts(model.predict(X), y.iloc[:, 0], weights, model.classes_)

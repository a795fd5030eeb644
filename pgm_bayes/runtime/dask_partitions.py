"""Parts that Dask holds: on a cluster's workers, or with its local scheduler, on disk."""

import functools
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import dask

from pgm_bayes.runtime.partitions import DiskStore, Merge, Parts, Work

# Results are merged on the workers, so many at a time, and only the last comes back.
FAN_IN = 8


class DaskParts(Parts):
    """One delayed object per part. `store` is kept alive for as long as they may read it."""

    def __init__(self, tasks: Sequence[Any], store: DiskStore | None = None) -> None:
        self.tasks = list(tasks)
        self.store = store

    def __len__(self) -> int:
        return len(self.tasks)

    def __getitem__(self, at: int) -> Any:
        return self.tasks[at]

    def mapped(self, work: Work, *extras: Any) -> "DaskParts":
        # As one node, the work and all that it holds travel once to each worker.
        shared = dask.delayed(_Opaque(work), traverse=False)
        call = dask.delayed(_call)
        return DaskParts([call(shared, *each) for each in zip(self.tasks, *extras)], self.store)

    def kept(self) -> "DaskParts":
        if _client() is not None:
            return DaskParts(dask.persist(*self.tasks))
        store = DiskStore()
        self.listed(store.put, range(len(self)))
        get = dask.delayed(store.get)
        return DaskParts([get(at) for at in range(len(self))], store)

    def reduced(self, work: Work, merge: Merge, *extras: Any) -> Any:
        tasks = self.mapped(work, *extras).tasks
        fold = dask.delayed(functools.partial(_fold, merge))
        while len(tasks) > 1:
            tasks = [fold(*tasks[at : at + FAN_IN]) for at in range(0, len(tasks), FAN_IN)]
        return tasks[0].compute()


def partition_tasks(data: Any) -> list[Any]:
    """A delayed object for each partition of a DataFrame or Series.

    The rows of two selections from one frame match, if their tasks are computed together.
    """
    from dask.dataframe.dask_expr._expr import Blockwise
    from dask.dataframe.dask_expr.io import IO

    # Simplifying moves a selection of columns down to the read, which saves reading the others.
    # Below a shuffle, it would give X and y a shuffle each, and two shuffles differ in row order.
    if all(isinstance(step, Blockwise | IO) for step in _steps(data.expr)):
        data = data.simplify()
    # Full optimising merges the partitions of a narrow read, and y's would no longer match X's.
    return list(data.to_delayed(optimize_graph=False))


def has_unstable_order(data: Any) -> bool:
    """Whether a frame's rows may come in another order each time that it is computed."""
    names = (type(step).__name__ for step in _steps(data.expr.lower_completely()))
    return any(name in ("DiskShuffle", "P2PShuffle", "HashJoinP2P") for name in names)


def _steps(expression: Any) -> Iterator[Any]:
    """The steps of an expression that give rows. A scalar, such as a mean, has no order."""
    return (step for step in expression.walk() if getattr(step, "ndim", 0))


class _Opaque:
    """Keeps Dask from taking a function for a task, or searching it for tasks."""

    def __init__(self, work: Work) -> None:
        self.work = work


def _call(shared: _Opaque, *arguments: Any) -> Any:
    return shared.work(*arguments)


def _fold(merge: Merge, *results: Any) -> Any:
    return functools.reduce(merge, results)


def _client() -> Any:
    """The `distributed.Client` that `compute` would use, if any."""
    if "distributed" not in sys.modules:
        return None
    owner = getattr(dask.base.get_scheduler(), "__self__", None)
    return owner if isinstance(owner, sys.modules["distributed"].Client) else None

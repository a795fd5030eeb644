"""The folds of an experiment: a number of them, or any scikit-learn splitter; with groups or without."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold

from pgm_bayes.errors import PgmBayesError, check_number, shown
from pgm_bayes.experiments.names import one_line
from pgm_bayes.runtime.arrays import Array, generator


class Split(NamedTuple):
    """Row numbers to fit on, and to test on."""

    repeat: int
    fold: int
    train: Array
    test: Array


@dataclass(frozen=True)
class Splitting:
    """How rows are split. A splitter makes its own repeats, so it has one seed, which is not used."""

    folds: Any
    seeds: list[int]

    @classmethod
    def of(cls, folds: Any, repeats: int, random_state: Any) -> Self:
        """Check the options."""
        check_number("repeats", repeats, 1, whole=True)
        if isinstance(folds, str) or not (hasattr(folds, "split") or hasattr(folds, "__iter__")):
            check_number("folds, if it is no splitter,", folds, 2, whole=True)
            folds = int(folds)
        elif repeats > 1:
            raise PgmBayesError(
                "repeats needs a number of folds. Use a splitter that repeats itself."
            )
        elif not hasattr(folds, "split"):
            folds = list(folds)
        rng = generator(random_state)
        first = int(
            random_state if isinstance(random_state, int | np.integer) else rng.integers(2**31)
        )
        return cls(folds, [(first + repeat) % 2**32 for repeat in range(repeats)])

    def splits(self, X: Any, truth: Array | None, group: Array | None) -> list[Split]:
        """All the splits of a table. `truth` holds class numbers, to stratify by."""
        n_rows = X.shape[0]
        if isinstance(self.folds, int):
            found = [
                Split(repeat, fold, *pair)
                for repeat, seed in enumerate(self.seeds)
                for fold, pair in enumerate(shuffled_folds(n_rows, self.folds, seed, truth, group))
            ]
        else:
            found = _numbered(self._pairs(X, truth, group), n_rows)
        for split in found:
            if (
                not len(split.train)
                or not len(split.test)
                or np.isin(split.test, split.train).any()
            ):
                raise PgmBayesError("A split is empty on one side, or has a row on both.")
            if group is not None and np.isin(group[split.test], group[split.train]).any():
                raise PgmBayesError(
                    "The folds put rows of one group on both sides. Give a number of folds, or a "
                    "splitter that knows groups, such as GroupKFold."
                )
        return found

    def settings(self, splits: Sequence[Split]) -> dict[str, Any]:
        """What a result records of its folds."""
        folds = self.folds
        if not isinstance(folds, int):
            folds = one_line(folds) if hasattr(folds, "split") else f"{len(folds)} given splits"
        # Nadeau and Bengio's correction is for random splits of one size.
        is_ordered = not isinstance(self.folds, int) and _is_forward(splits)
        return {"folds": folds, "seeds": self.seeds, **({"ordered": True} if is_ordered else {})}

    def _pairs(self, X: Any, truth: Array | None, group: Array | None) -> list[tuple[Array, Array]]:
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "The groups parameter is ignored")
                pairs = (
                    self.folds.split(X, truth, group)
                    if hasattr(self.folds, "split")
                    else self.folds
                )
                numbers = np.arange(X.shape[0])
                found = [
                    (numbers[np.asarray(train)], numbers[np.asarray(test)]) for train, test in pairs
                ]
        except (TypeError, ValueError, IndexError) as error:
            raise PgmBayesError(
                f"The folds {shown(self.folds)} cannot split these rows: {error}"
            ) from None
        if not found:
            raise PgmBayesError("folds holds no split.")
        return found


def shuffled_folds(
    n_rows: int, n_folds: int, seed: int, truth: Array | None, group: Array | None = None
) -> list[tuple[Array, Array]]:
    """Shuffled folds, stratified where that can be. A class rarer than the folds is absent from some."""
    n_units, unit = (n_rows, "row") if group is None else (len(np.unique(group)), "group")
    if n_units < n_folds:
        raise PgmBayesError(f"{n_units} {unit}(s) cannot make {n_folds} folds.")
    is_stratified = truth is not None and np.bincount(truth).max() >= n_folds
    kinds = (KFold, StratifiedKFold) if group is None else (GroupKFold, StratifiedGroupKFold)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class|The number of unique classes")
        splitter = kinds[bool(is_stratified)](n_folds, shuffle=True, random_state=seed)
        pairs = list(splitter.split(np.empty(n_rows), truth, group))
    # Stratifying a few groups can leave a fold empty.
    return (
        pairs
        if all(len(test) for _, test in pairs)
        else shuffled_folds(n_rows, n_folds, seed, None, group)
    )


def _numbered(pairs: Sequence[tuple[Array, Array]], n_rows: int) -> list[Split]:
    """A new repeat begins wherever a row is tested again."""
    splits: list[Split] = []
    tested = np.zeros(n_rows, bool)
    repeat = fold = 0
    for train, test in pairs:
        if tested[test].any():
            tested[:] = False
            repeat, fold = repeat + 1, 0
        tested[test] = True
        splits.append(Split(repeat, fold, train, test))
        fold += 1
    return splits


def _is_forward(splits: Sequence[Split]) -> bool:
    """Whether every split tests on rows after those it fits on, as for a time series."""
    return all(split.train.max() < split.test.min() for split in splits)

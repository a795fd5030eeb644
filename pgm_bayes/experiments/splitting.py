"""The folds of an experiment: a number of them, or any scikit-learn splitter; with groups or without."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from sklearn.model_selection import (
    BaseCrossValidator,
    BaseShuffleSplit,
    GroupKFold,
    KFold,
    StratifiedGroupKFold,
    StratifiedKFold,
)

from pgm_bayes.data.time.subjects import subjects_of
from pgm_bayes.errors import PgmBayesError, check_choice, check_number, shown, warn
from pgm_bayes.experiments.copies import copy_groups
from pgm_bayes.experiments.folds import Attributes
from pgm_bayes.experiments.names import one_line
from pgm_bayes.runtime.arrays import Integers, generator

Folds: TypeAlias = (
    int | BaseCrossValidator | BaseShuffleSplit | Iterable[tuple[ArrayLike, ArrayLike]]
)
Seed: TypeAlias = int | np.random.Generator | None
_TrainAndTest: TypeAlias = tuple[Integers, Integers]


class Split(NamedTuple):
    """Row numbers to fit on, and to test on."""

    repeat: int
    fold: int
    train: Integers
    test: Integers


@dataclass(frozen=True)
class Splitting:
    """How rows are split. A splitter makes its own repeats, so it has one seed, which is not used."""

    folds: Any
    seeds: list[int]
    copies: str

    @classmethod
    def of(cls, folds: Any, repeats: int, random_state: Seed, copies: str = "auto") -> Self:
        """Check the options."""
        check_choice("copies", copies, ("auto", "together", "ignore"))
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
        return cls(folds, [(first + repeat) % 2**32 for repeat in range(repeats)], copies)

    def default_groups(self, X: Attributes) -> Integers | None:
        """The subjects of a table with lags, if they are enough for a number of folds."""
        subjects = subjects_of(X) if isinstance(self.folds, int) else None
        return subjects if subjects is not None and subjects.max() + 1 >= self.folds else None

    def splits(
        self, X: Attributes, truth: Integers | None, group: Integers | None
    ) -> tuple[list[Split], int]:
        """All the splits of a table, and how many rows follow an earlier copy into its fold.

        `truth` holds class numbers, to stratify by.
        """
        n_rows = X.shape[0]
        if group is None:
            group = self.default_groups(X)
        if group is None and isinstance(self.folds, int) and subjects_of(X) is not None:
            warn(
                f"There are fewer subjects than the {self.folds} folds, so each subject has rows on "
                "both sides, and the scores may be too good for new subjects. Ask for fewer folds."
            )
        copy = None if self.copies == "ignore" else copy_groups(X, truth, self.copies == "together")
        if not isinstance(self.folds, int):
            splits = _numbered(self._pairs(X, truth, group), n_rows)
        else:
            splits = []
            for repeat, seed in enumerate(self.seeds):
                if copy is not None and group is None:
                    pairs = _folds_of_copies(copy, self.folds, seed, truth)
                else:
                    pairs = _shuffled_folds(n_rows, self.folds, seed, truth, group)
                splits += [Split(repeat, fold, *pair) for fold, pair in enumerate(pairs)]
        for split in splits:
            is_empty = not len(split.train) or not len(split.test)
            if is_empty or np.isin(split.test, split.train).any():
                raise PgmBayesError("A split is empty on one side, or has a row on both.")
        if group is not None and _is_cut(group, splits):
            raise PgmBayesError(
                "The folds put rows of one group on both sides. Give a number of folds, or a "
                "splitter that knows groups, such as GroupKFold."
            )
        if copy is None:
            return splits, 0
        n_copies = n_rows - len(np.unique(copy))
        if not _is_cut(copy, splits):
            return splits, n_copies
        warn(
            f"{n_copies:,} row(s) are exact copies of others, and the given "
            f"{'groups' if isinstance(self.folds, int) else 'folds'} put some on both sides, so the "
            "scores may be too good. Drop the copies, or pass copies='ignore' if they are real cases."
        )
        return splits, 0

    def settings(self, splits: Sequence[Split]) -> dict[str, Any]:
        """What a result records of its folds."""
        folds = self.folds
        if not isinstance(folds, int):
            folds = one_line(folds) if hasattr(folds, "split") else f"{len(folds)} given splits"
        # Nadeau and Bengio's correction is for random splits of one size.
        is_ordered = not isinstance(self.folds, int) and _is_forward(splits)
        return {"folds": folds, "seeds": self.seeds, **({"ordered": True} if is_ordered else {})}

    def _pairs(
        self, X: Attributes, truth: Integers | None, group: Integers | None
    ) -> list[_TrainAndTest]:
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "The groups parameter is ignored")
                pairs = (
                    self.folds.split(X, truth, group)
                    if hasattr(self.folds, "split")
                    else self.folds
                )
                numbers = np.arange(X.shape[0])
                positions = [
                    (numbers[np.asarray(train)], numbers[np.asarray(test)]) for train, test in pairs
                ]
        except (TypeError, ValueError, IndexError) as error:
            raise PgmBayesError(
                f"The folds {shown(self.folds)} cannot split these rows: {error}"
            ) from None
        if not positions:
            raise PgmBayesError("folds holds no split.")
        return positions


def _shuffled_folds(
    n_rows: int, n_folds: int, seed: int, truth: Integers | None, group: Integers | None = None
) -> list[_TrainAndTest]:
    """Shuffled folds, stratified where that can be. A class rarer than the folds is absent from some."""
    n_units, unit = (n_rows, "row") if group is None else (len(np.unique(group)), "group")
    if n_units < n_folds:
        raise PgmBayesError(f"{n_units} {unit}(s) cannot make {n_folds} folds.")
    is_stratified = truth is not None and np.bincount(truth).max() >= n_folds
    if group is None:
        kind = StratifiedKFold if is_stratified else KFold
    else:
        kind = StratifiedGroupKFold if is_stratified else GroupKFold
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class|The number of unique classes")
        splitter = kind(n_folds, shuffle=True, random_state=seed)
        pairs = list(splitter.split(np.empty(n_rows), truth, group))
    # Stratifying a few groups can leave a fold empty.
    return (
        pairs
        if all(len(test) for _, test in pairs)
        else _shuffled_folds(n_rows, n_folds, seed, None, group)
    )


def _folds_of_copies(
    copy: Integers, n_folds: int, seed: int, truth: Integers | None
) -> list[_TrainAndTest]:
    """Split the originals, and let each take its copies along. `copy` numbers the originals from 0."""
    originals = np.unique(copy, return_index=True)[1]
    if len(originals) < n_folds:
        raise PgmBayesError(f"{len(originals)} distinct row(s) cannot make {n_folds} folds.")
    pairs = _shuffled_folds(
        len(originals), n_folds, seed, None if truth is None else truth[originals]
    )
    is_tested = [np.isin(copy, test) for _, test in pairs]
    return [(np.flatnonzero(~tested), np.flatnonzero(tested)) for tested in is_tested]


def _is_cut(group: Integers, splits: Sequence[Split]) -> bool:
    """Whether some split has rows of one group on both sides."""
    return any(np.isin(group[split.test], group[split.train]).any() for split in splits)


def _numbered(pairs: Sequence[_TrainAndTest], n_rows: int) -> list[Split]:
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

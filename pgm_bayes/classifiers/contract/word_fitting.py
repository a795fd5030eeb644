"""Fitting bags of words, once the other columns have their networks: count, then weigh."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pgm_bayes.classifiers.contract.decisions import FittedState
from pgm_bayes.classifiers.contract.word_columns import FOUND, NAMED, WordColumns
from pgm_bayes.counting.counter import MAX_CELLS, Counter
from pgm_bayes.data.classes import as_labels
from pgm_bayes.data.column import Column
from pgm_bayes.data.schema import Schema, check_present, encode
from pgm_bayes.data.tables.encoded import Encoded, sample_positions
from pgm_bayes.data.tables.frames import as_weights
from pgm_bayes.data.tables.partition_survey import WEIGHT, weights_in
from pgm_bayes.data.tables.partitioned_table import PartitionedTable
from pgm_bayes.data.tables.table import MemoryTable
from pgm_bayes.data.words import Documents, WordsColumn
from pgm_bayes.errors import IgnoredColumnsWarning, TooLargeError, listed, shown, warn
from pgm_bayes.learning.folds import HeldOutLabels
from pgm_bayes.learning.selection.word_weight import tried_weights
from pgm_bayes.model.conditionals.multinomial import WEIGHTS, Multinomial, WeightTrial
from pgm_bayes.runtime.arrays import Floats, Integers, log

# Of a table in partitions, the weights are judged on about so many rows.
_JUDGED_ROWS = 20_000
_NO_EVIDENCE = "free text whose words add nothing to the other columns"


class WordSettings(NamedTuple):
    """What fitting takes from a classifier's parameters."""

    alpha: float
    is_textbook: bool  # Whether every weight stays 1.
    is_ensemble: bool  # It has no textbook's form to keep to.
    expects_more_rows: bool  # Then text that tells nothing yet is kept, at the weight 0.
    n_jobs: int | None


class WordCounts(NamedTuple):
    """A vocabulary, and its (class, word) counts."""

    column: WordsColumn
    counts: Floats
    n_rows: float

    def merged(self, other: "WordCounts") -> "WordCounts":
        """The counts of both, over all their words."""
        column = self.column
        n_rows = self.n_rows + other.n_rows
        if not column.from_text:
            return WordCounts(column, self.counts + other.counts, n_rows)
        if new := [word for word in other.column.vocabulary if word not in column.number_of_word]:
            column = replace(column, vocabulary=tuple(sorted([*column.vocabulary, *new], key=str)))
        _check_size(column, len(self.counts))
        counts = np.zeros((len(self.counts), len(column.vocabulary)))
        for part in (self, other):
            counts[:, _places(part.column, column)] += part.counts
        return WordCounts(column, counts, n_rows)


class _Rows(NamedTuple):
    """Training rows in memory that have a class and some weight."""

    frame: pd.DataFrame | None  # There is none for a matrix of counts.
    classes: Integers
    weights: Floats | None
    bags: list[tuple[WordsColumn, Documents]]  # Each over the words of just these rows.

    @staticmethod
    def of(
        source: "pd.DataFrame | Documents",
        bags: Sequence[WordsColumn],
        classes: Integers,
        weights: Floats | None,
    ) -> "_Rows":
        is_used = classes >= 0 if weights is None else (classes >= 0) & (weights > 0)
        if not is_used.all():
            source, classes = source[is_used], classes[is_used]
            weights = None if weights is None else weights[is_used]
        if not isinstance(source, pd.DataFrame):
            return _Rows(None, classes, weights, [(bags[0], source)])
        check_present([name for bag in bags for name in bag.sources], source)
        return _Rows(source, classes, weights, [bag.learned_from(source) for bag in bags])

    def counted(self, target: Column) -> list[WordCounts]:
        for bag, _ in self.bags:
            _check_size(bag, target.n_states)
        documents = {bag.name: matrix for bag, matrix in self.bags}
        rows = Encoded(
            (target,), (self.classes,), len(self.classes), self.weights, documents=documents
        )
        counter = Counter(rows)
        return [
            WordCounts(bag, counter.count_words(0, bag.name), counter.total) for bag, _ in self.bags
        ]


def with_fitted_words(
    state: FittedState,
    columns: WordColumns,
    y: Any,
    sample_weight: Any,
    settings: WordSettings,
    earlier: FittedState | None = None,
) -> FittedState:
    """The state of the other columns, with the words of these rows and of any `earlier` ones."""
    if not columns.bags:
        return state
    target = state.schema.used[0]
    counted, rows = _count(columns, target, y, sample_weight)
    is_alone = len(state.schema.used) == 1
    if earlier is None:
        trials = [_new_trial(bag, is_alone, settings) for bag in columns.bags]
    else:
        kept = earlier.mixture.words
        trials = [node.trial for node in kept]
        counted = [
            _by_classes(node, earlier.schema.used[0], target).merged(new)
            for node, new in zip(kept, counted)
        ]
    # Words are counted with the weights as given, so the prior is put on that scale.
    given = state.mixture.given
    pseudo_count = float(settings.alpha * (1.0 if given is None else given.unit))
    nodes = [
        Multinomial(column, counts, n_rows, pseudo_count, trial)
        for (column, counts, n_rows), trial in zip(counted, trials)
    ]
    if any(trial is not None for trial in trials):
        nodes = _weighed(nodes, rows, state, settings.n_jobs)

    schema = dict(state.schema)
    useful, dropped = [], []
    for node in nodes:
        name = node.column.name
        is_idle = node.column.reason == FOUND and node.weight == 0 and not is_alone
        if is_idle and not settings.expects_more_rows:
            schema[name] = Column(name, "ignored", reason=_NO_EVIDENCE)
            dropped.append(name)
        else:
            useful.append(replace(node, column=replace(node.column, reason=_reason(node))))
            schema[name] = useful[-1].column
    if dropped := [name for name in dropped if name not in columns.may_be_labels]:
        warn(
            f"Left out as {_NO_EVIDENCE}: {listed(dropped)}. Name a column in words= to keep it.",
            IgnoredColumnsWarning,
        )
    mixture = replace(state.mixture, words=tuple(useful))
    if earlier is not None:
        return replace(state, schema=Schema(schema.values()), mixture=mixture)
    return FittedState(
        _in_order(schema, columns), mixture, state.classes, columns.inputs, columns.named
    )


def _in_order(schema: dict[Hashable, Column], columns: WordColumns) -> Schema:
    """The class, the columns of X as they came, and then any node that has no column."""
    target, *_ = schema
    inputs = columns.inputs if isinstance(columns.source, MemoryTable | PartitionedTable) else []
    names = dict.fromkeys([target, *(name for name in inputs if name in schema), *schema])
    return Schema(schema[name] for name in names)


def _reason(node: Multinomial) -> str:
    why = node.column.reason.partition(":")[0]
    unit = "words" if node.column.from_text else "columns"
    weight = "" if node.weight == 1 else f", at weight {node.weight:.2g}"
    return f"{why}: {len(node.column.vocabulary):,} {unit}{weight}"


def _new_trial(bag: WordsColumn, is_alone: bool, settings: WordSettings) -> WeightTrial | None:
    """Text that nobody asked for must earn its place beside the other columns."""
    if settings.is_textbook or not bag.from_text:
        return None
    usual = 0.0 if bag.reason == FOUND and not is_alone else 1.0
    prefers_textbook = bag.reason == NAMED and is_alone and not settings.is_ensemble
    return WeightTrial(usual, 0, np.zeros(len(WEIGHTS)), prefers_textbook)


def _check_size(column: WordsColumn, n_classes: int) -> None:
    if n_classes * len(column.vocabulary) > MAX_CELLS // 2:
        raise TooLargeError(
            f"The table of {shown(column.name)}, with {len(column.vocabulary):,} words for each of "
            f"{n_classes:,} classes, would pass the limit of {MAX_CELLS // 2:,} cells. Merge "
            "classes, or leave rare words out."
        )


def _places(part: WordsColumn, whole: WordsColumn) -> Integers:
    """Where the words of one vocabulary are in a larger one."""
    return np.fromiter(map(whole.number_of_word.__getitem__, part.vocabulary), np.int64)


def _by_classes(node: Multinomial, old: Column, new: Column) -> WordCounts:
    """A node's counts, moved to the places of a class that may have more states now."""
    counts = np.zeros((new.n_states, node.counts.shape[1]))
    counts[[new.code_of[state] for state in old.states]] = node.counts
    return WordCounts(node.column, counts, node.n_rows)


def _count(
    columns: WordColumns, target: Column, y: Any, sample_weight: Any
) -> tuple[list[WordCounts], _Rows]:
    """The counts of all the rows; and the rows, or a sample of them, on which to judge weights."""
    source = columns.source
    if isinstance(source, PartitionedTable):
        table = source.with_first(target.name, source.class_column(y, ""))
        if sample_weight is not None:
            table = table.with_first(WEIGHT, table.aligned(sample_weight, "sample_weight"))
        n_sampled = _JUDGED_ROWS // len(table.parts) + 1
        work = partial(_count_partition, columns.bags, target, n_sampled)
        counted, samples = table.parts.reduced(work, _merge_partitions)
        sample = pd.concat(samples, ignore_index=True)
        return counted, _partition_rows(columns.bags, target, sample)
    cells: Any = source.frame if isinstance(source, MemoryTable) else source
    n_rows = cells.shape[0]
    classes = target.encode(as_labels(y, n_rows, ""))[0]
    rows = _Rows.of(cells, columns.bags, classes, as_weights(sample_weight, n_rows))
    return rows.counted(target), rows


_Partition = tuple[list[WordCounts], list[pd.DataFrame]]


def _partition_rows(bags: list[WordsColumn], target: Column, part: pd.DataFrame) -> _Rows:
    return _Rows.of(part, bags, target.encode(part[target.name])[0], weights_in(part))


def _count_partition(
    bags: list[WordsColumn], target: Column, n_sampled: int, part: pd.DataFrame
) -> _Partition:
    sample = part.iloc[sample_positions(len(part), n_sampled)]
    return _partition_rows(bags, target, part).counted(target), [sample]


def _merge_partitions(first: _Partition, second: _Partition) -> _Partition:
    return [a.merged(b) for a, b in zip(first[0], second[0])], first[1] + second[1]


def _weighed(
    nodes: list[Multinomial], rows: _Rows, state: FittedState, n_jobs: int | None
) -> list[Multinomial]:
    """Weigh each bag in turn, beside the other attributes and the bags before it."""
    weights = np.ones(len(rows.classes)) if rows.weights is None else rows.weights
    labels = HeldOutLabels(rows.classes.astype(np.int64), weights)
    assert rows.frame is not None
    others = _log_joint_of_others(state, rows.frame, labels, n_jobs)
    weighed = []
    for node, (bag, documents) in zip(nodes, rows.bags):
        if node.trial is not None:
            places = _places(bag, node.column)
            shape = documents.shape[0], len(node.column.vocabulary)
            parts = documents.data, places[documents.indices], documents.indptr
            trial, evidence = tried_weights(node, type(documents)(parts, shape), labels, others)
            node = replace(node, trial=trial)
            others = others + node.weight * evidence
        weighed.append(node)
    return weighed


def _log_joint_of_others(
    state: FittedState, frame: pd.DataFrame, labels: HeldOutLabels, n_jobs: int | None
) -> Floats:
    """As (class, row), under the classes' shares in training, whatever `class_prior` says."""
    target, *attributes = state.schema.used
    joint = state.mixture.log_joint(encode(attributes, frame, "ignore"), n_jobs).relative
    prior = state.mixture.log_joint(Encoded((), (), 1)).relative
    record = state.mixture.networks[0].fit_record
    has_given_prior = record is not None and record.has_class_prior
    if has_given_prior or state.mixture.class_factors is not None:
        shares = np.bincount(labels.classes, labels.weights, target.n_states) + 1.0
        joint = joint - np.where(prior > -np.inf, prior, 0.0) + log(shares)[:, None]
    # A row that is impossible in every class says nothing of the weight.
    return np.where(joint.max(axis=0) > -np.inf, joint, 0.0)

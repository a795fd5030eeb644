"""scikit-learn's classifiers, set up to take the same raw table as ours."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import ColumnTransformer, make_column_selector, make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from pgm_bayes.classifiers.contract.word_columns import WordOptions, has_attribute, word_columns
from pgm_bayes.data.column import Column
from pgm_bayes.data.schema import encode
from pgm_bayes.data.schema_learning import SchemaOptions
from pgm_bayes.data.tables.frames import as_frame
from pgm_bayes.data.words import WordsColumn

_MOST_LABELS = 255
_MOST_WORDS = 1000


class RawTable(TransformerMixin, BaseEstimator):
    """Reads a table as our classifiers do: into floats, and categoricals of state numbers.

    Identifiers are left out. A number with few values stays a number. Free text gives a column
    for each of its commonest words, which says whether a row has it.
    """

    def fit(self, X: ArrayLike, y: object = None) -> "RawTable":
        """Decide how each column is read."""
        frame = as_frame(X)
        split = word_columns(frame, WordOptions(), None)
        self.bags_ = [_commonest_words(bag, frame) for bag in split.bags]
        options = SchemaOptions(gaussian=set(frame.columns))
        self.columns_: tuple[Column, ...] = ()
        if not self.bags_ or has_attribute(frame, split.others.columns):
            self.columns_ = split.others.read(options)[0].used
        return self

    def transform(self, X: ArrayLike) -> pd.DataFrame:
        """The table, with its columns named by number."""
        rows = encode([*self.columns_, *self.bags_], as_frame(X), "ignore")
        columns: dict[str, ArrayLike] = {}
        for number, (column, array) in enumerate(zip(rows.columns, rows.arrays)):
            if column.discrete and all(isinstance(state, int | float) for state in column.states):
                array = np.array([*column.states, np.nan], float)[array]
            elif column.discrete:
                array = pd.Categorical.from_codes(array, range(column.n_states))
            columns[f"x{number}"] = array
        for documents in rows.documents.values():
            for has_word in documents.sign().toarray().T:
                columns[f"x{len(columns)}"] = has_word
        return pd.DataFrame(columns)


def _commonest_words(bag: WordsColumn, frame: pd.DataFrame) -> WordsColumn:
    bag, documents = bag.learned_from(frame)
    commonest = np.argsort(-documents.sign().sum(axis=0), kind="stable")[:_MOST_WORDS]
    return replace(bag, vocabulary=tuple(bag.vocabulary[word] for word in commonest))


def _one_hot(numbers: Pipeline | str) -> ColumnTransformer:
    labels = OneHotEncoder(
        handle_unknown="ignore", sparse_output=False, max_categories=_MOST_LABELS
    )
    return make_column_transformer(
        (labels, make_column_selector(dtype_include="category")),
        (numbers, make_column_selector(dtype_include="number")),
    )


def majority(random_state: int = 0) -> DummyClassifier:
    """The commonest class, with the classes' shares as probabilities."""
    return DummyClassifier()


def logistic(random_state: int = 0) -> Pipeline:
    """Logistic regression on one-hot labels and standardised numbers.

    A missing number gets the median and a flag.
    """
    filled = SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True)
    numbers = make_pipeline(filled, StandardScaler())
    return make_pipeline(RawTable(), _one_hot(numbers), LogisticRegression(max_iter=1000))


def boosting(random_state: int = 0) -> Pipeline:
    """Histogram gradient boosting, on one-hot labels."""
    trees = HistGradientBoostingClassifier(random_state=random_state)
    return make_pipeline(RawTable(), _one_hot("passthrough"), trees)


def forest(random_state: int = 0, n_jobs: int = -1) -> Pipeline:
    """100 trees on a DataFrame: labels are one-hot, numbers go in as they are, and dates are dropped."""
    labels = make_column_selector(dtype_exclude=["number", "datetime", "datetimetz", "timedelta"])  # type: ignore[arg-type]
    encode = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False, max_categories=256), labels),
        ("passthrough", make_column_selector(dtype_include="number", dtype_exclude="timedelta")),
    )
    trees = RandomForestClassifier(100, random_state=random_state, n_jobs=n_jobs)
    return make_pipeline(FunctionTransformer(as_frame), encode, trees)

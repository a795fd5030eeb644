"""The scikit-learn contract, once. A subclass only chooses its DAGs."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

from sklearn.utils.metaestimators import available_if

from pgm_bayes.classifiers.contract.fit_steps import FitSteps
from pgm_bayes.classifiers.contract.partial_fit import (
    class_counts,
    continued,
    with_declared_classes,
)
from pgm_bayes.classifiers.contract.predicting import set_state, state_of
from pgm_bayes.classifiers.contract.uninformed import (
    warn_if_classes_are_late,
    warn_if_fixed_early,
    warn_if_no_cuts,
    warn_if_numbers_are_late,
)
from pgm_bayes.data.cells.labels import label_index
from pgm_bayes.data.classes import as_labels
from pgm_bayes.data.tables.frames import as_frame, has_names
from pgm_bayes.data.tables.table import MemoryTable, as_table
from pgm_bayes.errors import PgmBayesError


# Parameters are fields, so that a subclass lists only its own. scikit-learn supplies the repr.
@dataclass(kw_only=True, repr=False, eq=False)
class BayesClassifier(FitSteps):
    """What every classifier here shares. For one of your own, subclass it and write `choose_graphs`.

    Parameters
    ----------
    alpha : float, default 1.0
        Added to every count, the class prior's too. 0 is maximum likelihood.
    smoothing : {"laplace", "hierarchical"}
        With "hierarchical", each table shrinks toward the table with one parent fewer.
    training : {"generative", "discriminative"}
        With "discriminative", the tables of a single network are trained to predict the class, on
        fine bins. They are then no longer estimates of frequencies.
    numeric : {"bins", "gaussian", "linear"}
        Numeric columns are cut by the MDL rule inside `fit`, are Gaussian leaves of the class, or
        are linear-Gaussian nodes, which can be parents of one another.
    bins : int, list or dict, optional
        A number of bins of equal weight, or the cuts; for all numeric columns, or by name. These
        columns are binned whatever `numeric` says.
    missing : {"available", "em", "state"}
        In training: count each family on the rows that have it, use expected counts (and rows
        with no class too), or make "missing" a state.
    categorical, ignore : list, optional
        Columns to read as labels whatever they hold, and columns to leave out.
    any_parent : bool, default False
        By default, a column of over 20 labels with few rows for each is not chosen as a parent.
        True allows it, as the textbook algorithms do.
    on_unknown : {"warn", "error", "ignore"}
        What to do about a value never seen in training; it counts as missing.
    costs : array-like, DataFrame or dict, optional
        The loss of each (true, predicted) pair. `predict` then minimises the expected loss.
    class_prior : dict, Series, list or "uniform", optional
        How common each class is where the model will be used, if not as in the training rows.
        A list is in the order of `classes_`.
    ddof : float, default 1
        A Gaussian's variance is its sum of squares over (rows - ddof - continuous parents).
    max_iter, tol
        EM stops after `max_iter` iterations, or when one gains no more than `tol` per row.
    n_jobs : int, optional
        Threads. The default is every core.

    Attributes
    ----------
    classes_ : numpy.ndarray
        The classes seen, sorted.
    schema_ : Schema
        How each column was read, and why.
    target_ : hashable
        The name of the class node: that of `y`, or else "class".
    graph_, network_
        The DAG and its `Network`. A mixture has only the next two.
    graphs_, networks_ : list

    Examples
    --------
    >>> isinstance(pb.TAN(), pb.BayesClassifier)
    True
    """

    alpha: float = 1.0
    smoothing: str = "laplace"
    training: str = "generative"
    numeric: str = "bins"
    bins: Any = None
    missing: str = "available"
    categorical: Any = None
    ignore: Any = None
    any_parent: bool = False
    on_unknown: str = "warn"
    costs: Any = None
    class_prior: Any = None
    ddof: float = 1
    max_iter: int = 500
    tol: float = 1e-6
    n_jobs: int | None = None

    _takes_chunks: ClassVar[bool] = True

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Read the columns, choose the graphs and fit their tables.

        Parameters
        ----------
        X : pandas or Dask DataFrame, array-like or sparse matrix
            Any mix of labels, numbers and missing cells.
        y : array-like
            The class of each row.
        sample_weight : array-like, optional
            A row of weight 2 counts as two rows. Weights whose mean is below 1 are first scaled
            to a mean of 1.

        Returns
        -------
        self
            If fitting fails, the model stays as it was.

        Raises
        ------
        PgmBayesError
            If X holds the class, y is continuous, or a chosen graph has a cycle.
        TooLargeError
            If the tables would pass the limits.

        Examples
        --------
        >>> data = pb.examples.iris()
        >>> pb.TAN().fit(data.drop(columns="species"), data["species"]).classes_.tolist()
        ['setosa', 'versicolor', 'virginica']
        """
        self._check_parameters()
        state = self._first_state(as_table(X), y, sample_weight)
        warn_if_no_cuts(state.schema.used)
        set_state(self, state)
        return self

    @available_if(lambda model: model._takes_chunks)
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn from one more chunk of rows. This goes on from `fit`, and from a loaded model too.

        On labels and continuous columns, naive Bayes, SPODE, TAN and AODE come out as one `fit` on
        all the rows would, late states and classes included. The first chunk fixes the bins, the
        columns left out, a SPODE's parent, and the graphs of every other classifier. A warning
        says so if that chunk is too small.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`.
        classes : list, optional
            Every class there is, to have all in `classes_` from the start.

        Returns
        -------
        self
            If the chunk is refused, the model stays as it was.

        Raises
        ------
        PgmBayesError
            With ``missing="em"`` or ``training="discriminative"``, or if
            `y` holds a class that `classes` does not list.

        Examples
        --------
        >>> model = pb.NaiveBayes().partial_fit([["hot"]], ["ill"])
        >>> model.partial_fit([["cool"]], ["well"]).predict([["cool"], ["hot"]]).tolist()
        ['well', 'ill']
        """
        self._check_parameters()
        if self.missing == "em":
            raise PgmBayesError(
                "EM goes over all the rows many times, so partial_fit cannot take missing='em'. "
                "Use 'available' or 'state', or fit on a Dask DataFrame."
            )
        if self.training == "discriminative":
            raise PgmBayesError(
                "Trained tables do not follow from counts that can be added, so partial_fit cannot "
                "take training='discriminative'. Fit on all the rows at once."
            )
        owner = type(self).__name__
        earlier = state_of(self) if hasattr(self, "mixture_") else None
        table = MemoryTable(
            as_frame(X) if earlier is None else earlier.align(X, owner), has_names(X)
        )
        declared = [] if classes is None else label_index(classes).unique().tolist()
        labels = with_declared_classes(as_labels(y, len(table.frame), owner), declared)
        if earlier is None:
            state = self._first_state(table, labels, sample_weight, declared)
            warn_if_fixed_early(state.schema.used, class_counts(state), (), self._fixes_graph())
            set_state(self, state)
            return self
        y_table = table.class_column(labels, owner)
        table = table.without([earlier.target]).with_first(earlier.target, y_table)
        options = self._schema_options(earlier.target, self._possible_leaves())
        schema, counter = continued(
            earlier, table, options, sample_weight, self.on_unknown, self.n_jobs
        )
        mixture = self._finished(self._fit_mixture(counter, earlier.mixture), counter)
        warn_if_fixed_early(schema.used, counter.count([(0,)])[0], earlier.schema.used, False)
        if self.numeric == "linear" and self.bins is None:
            warn_if_numbers_are_late(schema.used, earlier.schema.used)
        warn_if_classes_are_late(counter, earlier.schema.used, counter.past.count((0,)))
        seen = self._classes(
            counter, [*declared, *earlier.classes.tolist(), *y_table.distinct_values()]
        )
        set_state(self, replace(earlier, schema=schema, mixture=mixture, classes=seen))
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags

"""`Network`: questions about whole tables, on top of those about one case."""

from collections.abc import Hashable, Mapping
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from pgm_bayes.data.cells.labels import label_index
from pgm_bayes.data.column import Column
from pgm_bayes.data.schema import encode
from pgm_bayes.data.tables.frames import as_frame, is_dask
from pgm_bayes.errors import PgmBayesError, TooLargeError, check_number, shown, warn
from pgm_bayes.inference.elimination import MAX_BYTES
from pgm_bayes.model.evidence.labelled import Given
from pgm_bayes.model.from_cpts import read_cpts
from pgm_bayes.model.posteriors import posteriors
from pgm_bayes.model.questions.imputation import imputed
from pgm_bayes.model.questions.sampled import drawn_cells
from pgm_bayes.model.what_if import WhatIfMethods
from pgm_bayes.runtime.arrays import Array, generator, log


class Network(WhatIfMethods):
    """A Bayesian network: a DAG with a table for each node.

    Get one from `fit_network`, `Network.from_cpts`, `load`, or a classifier's ``network_``.

    Attributes
    ----------
    graph : networkx.DiGraph
        A new graph each time, so editing it changes no network.
    nodes : list
    states : dict of list
    schema : Schema
    n_parameters : int
    em_trace : pandas.Series or None
        EM's objective at each iteration, if EM fitted the tables.

    Examples
    --------
    >>> asia = pb.examples.asia()
    >>> asia
    <Network: 8 nodes, 8 arcs, 18 parameters>
    >>> asia.states["smoke"]
    ['yes', 'no']
    """

    @classmethod
    def from_cpts(
        cls,
        cpts: Mapping[Any, Any],
        *,
        parents: Mapping[Any, Any] | None = None,
        states: Mapping[Any, Any] | None = None,
    ) -> Self:
        """Build a network from tables typed by hand.

        Parameters
        ----------
        cpts : dict
            Each node's table. A row is ``{state: probability}``, or a list in state order. A node
            with parents has ``{parent state, or a tuple of them: row}``, or a list of rows with
            the last parent running fastest. A DataFrame like those of `cpt` names its own parents.
        parents : dict, optional
            Each node's parent, or list of parents.
        states : dict, optional
            The states of nodes whose rows are lists. The default is 0, 1, and so on.

        Returns
        -------
        Network

        Raises
        ------
        PgmBayesError
            If a row is absent or does not sum to one, or if the parents form a cycle.

        Examples
        --------
        >>> net = pb.Network.from_cpts(
        ...     {
        ...         "rain": {"yes": 0.2, "no": 0.8},
        ...         "grass": {"yes": {"wet": 0.9, "dry": 0.1}, "no": [0.1, 0.9]},
        ...     },
        ...     parents={"grass": "rain"},
        ... )
        >>> round(float(net.query("rain", given={"grass": "wet"})["yes"]), 3)
        0.692
        """
        return cls(*read_cpts(cpts, parents or {}, states or {}))

    def __repr__(self) -> str:
        nodes, arcs = len(self.columns), sum(map(len, self.parents))
        return f"<Network: {nodes:,} nodes, {arcs:,} arcs, {self.n_parameters:,} parameters>"

    def _repr_html_(self) -> str:
        from pgm_bayes.plotting.display import network_html

        return network_html(self)

    def predict_proba(
        self, data: Any, target: Hashable, *, on_unknown: str = "warn", n_jobs: int | None = None
    ) -> pd.DataFrame:
        """Compute one node's posterior for each row. Missing cells are summed out.

        Parameters
        ----------
        data : pandas or Dask DataFrame
            A column for each other node. The target's own column is not read. A Dask DataFrame
            gives a lazy one.
        target : hashable
        on_unknown : {"warn", "error", "ignore"}
            What to do about a value that is no state; it counts as missing.
        n_jobs : int, optional
            Threads. The default is every core.

        Returns
        -------
        pandas.DataFrame
            The rows' index, and a column for each state.

        Examples
        --------
        >>> asia = pb.examples.asia()
        >>> asia.predict_proba(asia.sample(5, random_state=0), "lung").shape
        (5, 2)
        """
        if is_dask(data) and hasattr(data, "map_partitions"):
            work = partial(self.predict_proba, target=target, on_unknown=on_unknown, n_jobs=1)
            return data.map_partitions(work, meta=work(data._meta))
        (at,) = self._targets([target])
        if at in self.continuous:
            raise PgmBayesError(
                f"{shown(target)} is continuous and has no states. predict gives its mean."
            )
        frame = as_frame(data)
        rows = encode(self.columns[:at] + self.columns[at + 1 :], frame, on_unknown)
        logs = self.log_joint(rows, at, n_jobs).relative
        found = posteriors(logs, lambda: log(self.query([target]).to_numpy())[:, None])
        return pd.DataFrame(found.T, frame.index, self.settings((at,)), copy=False)

    def predict(
        self, data: Any, target: Hashable, *, on_unknown: str = "warn", n_jobs: int | None = None
    ) -> pd.Series:
        """Give one node's most probable state, or its posterior mean, for each row.

        Parameters
        ----------
        data, target, on_unknown, n_jobs
            As in `predict_proba`. The target may be continuous.

        Returns
        -------
        pandas.Series

        Examples
        --------
        >>> rows = pd.DataFrame({"x": [0.5, 1.5, 2.5, 3.5], "y": [1.1, 2.9, 4.9, 7.1]})
        >>> net = pb.fit_network([("x", "y")], rows, numeric="linear")
        >>> net.predict(pd.DataFrame({"x": [5.0, None]}), "y").round(3).tolist()
        [10.0, 4.0]
        """
        if is_dask(data) and hasattr(data, "map_partitions"):
            work = partial(self.predict, target=target, on_unknown=on_unknown, n_jobs=1)
            return data.map_partitions(work, meta=work(data._meta))
        (at,) = self._targets([target])
        column = self.columns[at]
        frame = as_frame(data)
        if column.discrete:
            found = self.predict_proba(frame, target, on_unknown=on_unknown, n_jobs=n_jobs)
            return pd.Series(
                column.index[found.to_numpy().argmax(axis=1)], frame.index, name=column.name
            )
        means = self.moments(
            encode(self.columns[:at] + self.columns[at + 1 :], frame, on_unknown), at, n_jobs
        ).mean
        if (impossible := np.isnan(means)).any():
            warn(
                f"{impossible.sum():,} row(s) are impossible under the network, and get the prior mean."
            )
            means[impossible] = self.query([target])["mean"]
        return pd.Series(column.raw(means), frame.index, name=column.name)

    def log_likelihood(
        self, data: Any, *, on_unknown: str = "warn", n_jobs: int | None = None
    ) -> pd.Series:
        """Compute the natural log of each row's probability or density. Missing cells are summed out.

        Parameters
        ----------
        data : pandas.DataFrame
        on_unknown, n_jobs
            As in `predict_proba`.

        Returns
        -------
        pandas.Series
            Minus infinity for an impossible row.

        Examples
        --------
        >>> asia = pb.examples.asia()
        >>> round(float(asia.log_likelihood(asia.sample(9000, random_state=0)).mean()), 1)
        -2.2
        """
        frame = as_frame(data)
        logs = np.empty(len(frame))
        for batch in self.eliminate_rows(encode(self.columns, frame, on_unknown), n_jobs=n_jobs):
            logs[batch.rows] = batch.log_likelihoods
        return pd.Series(logs, frame.index, name="log_likelihood")

    def impute(
        self, data: Any, *, on_unknown: str = "warn", n_jobs: int | None = None
    ) -> pd.DataFrame:
        """Fill each row's missing cells with their jointly most probable values.

        A binned column gets the median of the bin, and a continuous node its posterior mean
        under those values. Cells that hold a value stay as they are, and so do impossible rows.

        Parameters
        ----------
        data : pandas.DataFrame
        on_unknown, n_jobs
            As in `predict_proba`.

        Returns
        -------
        pandas.DataFrame
            A copy of `data`.

        Raises
        ------
        PgmBayesError
            If the network takes "missing" for a state.

        Examples
        --------
        >>> asia = pb.examples.asia()
        >>> rows = asia.sample(100, random_state=0)
        >>> asia.impute(rows.assign(either=None))["either"].tolist() == rows["either"].tolist()
        True
        """
        return imputed(self, as_frame(data), on_unknown, n_jobs)

    def sample(
        self, n_samples: int = 1, random_state: Any = None, *, given: Given = None
    ) -> pd.DataFrame:
        """Draw rows from the network, or from its exact posterior.

        Parameters
        ----------
        n_samples : int
        random_state : int or numpy.random.Generator, optional
        given : dict, optional
            Evidence, as in `query`. It may be as unlikely as you please.

        Returns
        -------
        pandas.DataFrame
            Categorical columns, and floats for continuous nodes.

        Examples
        --------
        >>> rows = pb.examples.asia().sample(1000, random_state=0)
        >>> rows.shape, str(rows["smoke"].dtype)
        ((1000, 8), 'category')
        """
        check_number("n_samples", n_samples, whole=True)
        if int(n_samples) * len(self.columns) > MAX_BYTES:
            raise TooLargeError(f"{n_samples:,} rows pass {MAX_BYTES:,} cells. Sample in parts.")
        cells = drawn_cells(self, given, int(n_samples), generator(random_state))
        series = {
            at: _categorical(column, cells.codes[at])
            if column.discrete
            else column.raw(cells.values[at])
            for at, column in enumerate(self.columns)
        }
        return pd.DataFrame(series).set_axis(label_index(self.nodes), axis=1)


def _categorical(column: Column, codes: Array) -> pd.Categorical:
    states = column.index.rename(None)
    if column.missing_state:
        codes = np.where(codes == len(states) - 1, -1, codes.astype(int))
        states = states[:-1]
    return pd.Categorical.from_codes(codes.astype(np.int32), states)

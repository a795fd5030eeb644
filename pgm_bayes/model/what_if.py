"""What would happen, and how far to trust the answer."""

from collections.abc import Hashable, Mapping
from typing import Any, Self

import numpy as np
import pandas as pd

from pgm_bayes.data.cells.labels import label_index
from pgm_bayes.errors import PgmBayesError, not_found, shown
from pgm_bayes.inference.elimination import SUM
from pgm_bayes.model.evidence.labelled import Given, impossible, is_absent, read_evidence
from pgm_bayes.model.from_cpts import read_cpt
from pgm_bayes.model.queries import QueryMethods
from pgm_bayes.model.questions.credible import concentrations, credible_bounds
from pgm_bayes.model.questions.information import information_about
from pgm_bayes.model.questions.sensitivity import Entries
from pgm_bayes.runtime.arrays import MISSING, generator
from pgm_bayes.runtime.caching import cached_property


class WhatIfMethods(QueryMethods):
    """The methods of `Network` that edit it, or that weigh one of its answers."""

    def do(self, values: Mapping[Hashable, Any]) -> Self:
        """Intervene: cut the arcs into some nodes, and set them.

        Parameters
        ----------
        values : dict
            A state or a raw number for each node.

        Returns
        -------
        Network
            A new one, with no counts. A continuous node that is set has a deviation of zero.

        References
        ----------
        Pearl (2009), Causality, chapter 3.

        Examples
        --------
        >>> asia = pb.examples.asia()
        >>> seen, done = asia.query("smoke", {"lung": "yes"}), asia.do({"lung": "yes"}).query("smoke")
        >>> round(float(seen["yes"]), 3), round(float(done["yes"]), 3)
        (0.909, 0.5)
        """
        if not isinstance(values, Mapping | pd.Series):
            raise PgmBayesError(f"do takes a dict of nodes and their values, not {shown(values)}.")
        evidence = read_evidence(self, values)
        parents, tables = list(self.parents), list(self.tables)
        for node, value in values.items():
            at = self.number_of(node)
            if at in evidence.numbers:
                tables[at] = np.array([evidence.numbers[at], 0.0])
            elif evidence.codes[at, 0] != MISSING:
                tables[at] = (np.arange(self.columns[at].n_states) == evidence.codes[at, 0]) * 1.0
            else:
                raise PgmBayesError(f"do sets {shown(node)} to one value, not to {shown(value)}.")
            parents[at] = ()
        return type(self)(self.columns, parents, tables, self.target, self.super_parent)

    def with_cpt(self, node: Hashable, table: Any) -> Self:
        """Replace one node's table.

        Parameters
        ----------
        node : hashable
        table : DataFrame, dict or array-like
            As `cpt` gives it, or as `from_cpts` takes it. Rows and states match by label.

        Returns
        -------
        Network
            A new one, with no counts.

        Raises
        ------
        PgmBayesError
            If a row is absent, or does not sum to one.

        Examples
        --------
        >>> rarer = pb.examples.asia().with_cpt("smoke", {"yes": 0.2, "no": 0.8})
        >>> round(float(rarer.query("lung")["yes"]), 3)
        0.028
        """
        at = self.number_of(node)
        tables = list(self.tables)
        tables[at] = read_cpt(self.conditionals[at], table)
        return self.with_tables(tables)

    def sensitivity(self, target: Hashable, state: Hashable, given: Given = None) -> pd.DataFrame:
        """Find the derivative of one posterior by every entry of the discrete nodes' tables.

        As an entry moves, the rest of its row is rescaled in proportion; or in equal shares, if
        the rest is all zero.

        Parameters
        ----------
        target, state : hashable
            The posterior is P(target = state | given).
        given : dict, optional

        Returns
        -------
        pandas.DataFrame
            "node", "parents" (their states, in the order of `cpt`), "state", "probability" and
            "derivative", the largest first. `pb.draw` makes a tornado chart of it.

        References
        ----------
        Darwiche (2003), A differential approach to inference in Bayesian networks.

        Examples
        --------
        >>> found = pb.examples.asia().sensitivity("lung", "yes", {"smoke": "yes"})
        >>> found.loc[0, ["node", "parents"]].tolist(), round(float(found["derivative"].max()), 6)
        (['lung', ('yes',)], 1.0)
        """
        at = self._discrete_target(target, "sensitivity")
        column = self.columns[at]
        if is_absent(state) or (code := column.code(state)) is None:
            raise not_found("state", state, column.states, f" of {shown(target)}")
        evidence = read_evidence(self, given, (at,)).conditioned(self)
        log_evidence = self._possible(evidence, SUM, given).logs[0, 0]
        frame = self._entries.derivatives(evidence, log_evidence, at, code)
        condition = " | evidence" if given is not None and len(given) else ""
        frame.attrs["question"] = f"P({column.name} = {column.states[code]}{condition})"
        frame.attrs["parents"] = dict(self._parent_names)
        return frame

    def information(self, target: Hashable, given: Given = None) -> pd.Series:
        """Rank what to observe next, by its mutual information with a target.

        It is exact for discrete nodes. Over a continuous one, it is a numerical integral.

        Parameters
        ----------
        target : hashable
        given : dict, optional

        Returns
        -------
        pandas.Series
            In nats, for each other node whose value is not known. The largest come first.

        Examples
        --------
        >>> pb.examples.asia().information("lung", {"dysp": "yes"}).head(2).round(3).to_dict()
        {'either': 0.281, 'xray': 0.209}
        """
        (at,) = self._targets([target])
        evidence = read_evidence(self, given, (at,))
        if (found := information_about(self, evidence, at)) is None:
            raise impossible(given)
        is_open = evidence.codes[:, 0] == MISSING
        is_open[[at, *evidence.numbers]] = False
        nodes = np.flatnonzero(is_open)
        nodes = nodes[np.argsort(-found[nodes].round(12), kind="stable")]
        return pd.Series(found[nodes], self._node_index[nodes], name="information")

    def credible_interval(
        self,
        target: Hashable,
        given: Given = None,
        *,
        level: float = 0.95,
        do: Mapping[Hashable, Any] | None = None,
        n_samples: int = 1000,
        random_state: Any = 0,
    ) -> pd.DataFrame:
        """Put error bars on a posterior, for how few rows the tables were counted on.

        The tables are drawn from their Dirichlet posterior. The graph and the bins are taken as right.

        Parameters
        ----------
        target : hashable
        given : dict, optional
        level : float
            The probability between the bounds, with equal tails.
        do : dict, optional
            An intervention to make first.
        n_samples : int
        random_state : int or numpy.random.Generator

        Returns
        -------
        pandas.DataFrame
            A row for each state: "probability", as from `query`, "lower" and "upper".

        Raises
        ------
        PgmBayesError
            If the network has no counts.

        Examples
        --------
        >>> asia = pb.examples.asia()
        >>> fitted = pb.fit_network(asia.graph, asia.sample(2000, random_state=0))
        >>> _, lower, upper = fitted.credible_interval("lung", {"smoke": "yes"}).loc["yes"]
        >>> 0.07 < lower < 0.1 < upper < 0.14
        True
        """
        at = self._discrete_target(target, "credible_interval")
        dirichlets = concentrations(self)
        network = self if do is None else self.do(do)
        for node in do or ():
            dirichlets.pop(self.number_of(node), None)
        posterior = network.query([target], given)
        lower, upper = credible_bounds(
            network, dirichlets, given, [at], level, n_samples, generator(random_state)
        )[at]
        return posterior.to_frame().assign(lower=lower, upper=upper)

    @cached_property
    def _entries(self) -> Entries:
        return Entries(self)

    @cached_property
    def _node_index(self) -> pd.Index:
        return label_index(self.nodes, "node")

    @cached_property
    def _parent_names(self) -> dict[Hashable, tuple[Hashable, ...]]:
        return {
            node.column.name: tuple(parent.name for parent in node.parents)
            for node in self.conditionals
        }

    def _discrete_target(self, target: Hashable, method: str) -> int:
        (at,) = self._targets([target])
        if at in self.continuous:
            raise PgmBayesError(
                f"{method} takes a discrete target, and {shown(target)} is continuous. Name it in bins=."
            )
        return at

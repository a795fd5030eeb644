"""Answers to one question at a time, in the user's labels."""

import math
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from pgm_bayes.errors import PgmBayesError, check_choice, shown
from pgm_bayes.inference.elimination import EXPECTED_COUNTS, MAX, SUM, Answer, plan_bytes
from pgm_bayes.model.core import NetworkCore
from pgm_bayes.model.evidence.conditioning import Conditioned
from pgm_bayes.model.evidence.labelled import Given, impossible, read_evidence
from pgm_bayes.model.posteriors import moments_series
from pgm_bayes.model.questions.sampled import sampled_posterior
from pgm_bayes.runtime.arrays import MISSING, Array, Scope
from pgm_bayes.runtime.caching import cached_property

METHODS = ("exact", "likelihood_weighting", "gibbs")


class QueryMethods(NetworkCore):
    """The methods of `Network` that take evidence.

    Evidence maps a node to a state, to a raw number (for a binned or continuous node), to a set
    of states of which one holds, to a `Likelihood`, or to a `pandas.Interval`.
    """

    def query(
        self,
        target: Any,
        given: Given = None,
        *,
        method: str = "exact",
        n_samples: int = 10_000,
        random_state: Any = None,
    ) -> pd.Series:
        """Compute the posterior of one node, or the joint posterior of several.

        Parameters
        ----------
        target : hashable or list of hashable
        given : dict, optional
            Each observed node's state, raw number, set of possible states, `Likelihood` or interval.
        method : {"exact", "likelihood_weighting", "gibbs"}
            The samplers serve networks that are too wide for elimination.
        n_samples : int
        random_state : int or numpy.random.Generator, optional

        Returns
        -------
        pandas.Series
            Probabilities by state, or a continuous node's "mean" and "std".
            A sampler adds ``attrs["standard_error"]``, by state, and
            ``attrs["effective_sample_size"]``.

        Raises
        ------
        ImpossibleEvidenceError
            If the evidence has probability zero.
        TooLargeError
            If exact inference would pass its limits.

        References
        ----------
        Zhang and Poole (1994), A simple approach to Bayesian network computations; Lauritzen (1992),
        Propagation of probabilities, means and variances in mixed graphical association models.

        Examples
        --------
        >>> pb.examples.asia().query("lung", given={"smoke": "yes", "xray": "yes"}).round(3)
        lung
        yes    0.646
        no     0.354
        Name: probability, dtype: float64
        """
        targets = self._targets(target)
        evidence = read_evidence(self, given, targets)
        if method != "exact":
            check_choice("method", method, METHODS)
            return sampled_posterior(self, targets, evidence, method, n_samples, random_state)
        if not self.columns[targets[0]].discrete:
            conditioned = evidence.conditioned(self, targets)
            weighted = conditioned.weighted(self._possible(conditioned, EXPECTED_COUNTS, given))
            return moments_series(
                self.columns[targets[0]], conditioned.moments(weighted)[targets[0]]
            )
        soft = evidence.conditioned(self).soft if self.continuous else evidence.masks
        logs = self.engine.run_one(evidence.codes, soft, targets)
        top = logs[logs.argmax()]  # On a few numbers, several times faster than max.
        if top == -np.inf:
            raise impossible(given)
        weights = np.exp(logs - top)
        # Copying a Series that wraps our own buffer takes half the time of making one.
        buffer, series = self._take_template(targets)
        np.divide(weights, math.fsum(weights.tolist()), buffer)
        answer = series.copy()
        if len(buffer) <= 256 and len(self._templates) < 4096:
            self._templates[targets] = buffer, series
        return answer

    def marginals(self, given: Given = None) -> dict[Hashable, pd.Series]:
        """Compute every node's posterior, in one forward and one backward run.

        Parameters
        ----------
        given : dict, optional

        Returns
        -------
        dict of pandas.Series
            Probabilities by state; for a continuous node, its "mean" and "std".

        Raises
        ------
        ImpossibleEvidenceError
            If the evidence has probability zero.
        TooLargeError
            If exact inference would pass its limits.

        Examples
        --------
        >>> marginals = pb.examples.asia().marginals({"dysp": "yes"})
        >>> round(float(marginals["bronc"]["yes"]), 3)
        0.834
        """
        evidence = read_evidence(self, given).conditioned(self, self.continuous)
        answer = self._possible(evidence, EXPECTED_COUNTS, given)
        found = {}
        for family, mass in zip(self.engine.families, self.engine.tables(answer.mass)):
            weights = mass.sum(axis=tuple(range(mass.ndim - 1)))
            index = self.settings(family[-1:])
            found[family[-1]] = pd.Series(weights / weights.sum(), index, name="probability")
        for at, moments in evidence.moments(evidence.weighted(answer)).items():
            found[at] = moments_series(self.columns[at], moments)
        return {column.name: found[at] for at, column in enumerate(self.columns)}

    def most_probable(self, given: Given = None) -> dict[Hashable, Any]:
        """Find the jointly most probable states of the nodes that are not observed.

        Parameters
        ----------
        given : dict, optional

        Returns
        -------
        dict
            A state for each such node. An unobserved continuous node is integrated out, and then
            gets its mean under the states chosen.

        Raises
        ------
        ImpossibleEvidenceError
            If the evidence has probability zero.
        TooLargeError
            If exact inference would pass its limits.

        Examples
        --------
        >>> pb.examples.asia().most_probable({"xray": "yes", "dysp": "yes"})["lung"]
        'yes'
        """
        evidence = read_evidence(self, given)
        conditioned = evidence.conditioned(self, self.continuous)
        codes = self._possible(conditioned, MAX, given).codes
        moments = conditioned.given_codes(codes)
        return {
            column.name: moments[at].mean.item() if at in moments else column.states[codes[at, 0]]
            for at, column in enumerate(self.columns)
            if evidence.codes[at, 0] == MISSING and at not in evidence.numbers
        }

    def probability(self, given: Given, *, log: bool = False) -> float:
        """Compute the probability of the evidence: a density, if it has a continuous node.

        Parameters
        ----------
        given : dict
        log : bool
            Give the natural logarithm, which does not underflow.

        Returns
        -------
        float
            Zero, and not an error, for impossible evidence.

        Examples
        --------
        >>> round(pb.examples.asia().probability({"smoke": "yes", "lung": "yes"}), 6)
        0.05
        """
        evidence = read_evidence(self, given).conditioned(self)
        value = (self.engine.run(evidence.cells.codes, evidence.soft).logs[0] + evidence.offset)[0]
        return float(value if log else np.exp(value))

    def plan(self, target: Any = None, given: Given = None) -> pd.Series:
        """Work out what a question would cost, without answering it.

        Parameters
        ----------
        target : hashable or list of hashable, optional
            As in `query`. Without it, the plan is that of `marginals`.
        given : dict, optional

        Returns
        -------
        pandas.Series
            "width" (the most nodes in an intermediate table), "memory" in bytes, "products" to
            form, and the elimination "order".

        Examples
        --------
        >>> pb.examples.asia().plan()["width"]
        2
        """
        asked = () if target is None else self._targets(target)
        wanted = (
            self.continuous if target is None else [at for at in asked if at in self.continuous]
        )
        targets = () if wanted else asked
        mode = SUM if targets else EXPECTED_COUNTS
        evidence = read_evidence(self, given, targets).conditioned(self, wanted)
        plan = self.engine.plan(evidence.cells.codes, evidence.soft, targets, mode)
        memory = plan_bytes(plan, mode, self.engine.cells(targets))
        order = [self.columns[at].name for at in plan.order]
        costs = {"width": plan.width, "memory": int(memory), "products": int(plan.work)}
        return pd.Series({**costs, "order": order}, dtype=object)

    @cached_property
    def _templates(self) -> dict[Scope, tuple[Array, pd.Series]]:
        return {}

    def _take_template(self, targets: Scope) -> tuple[Array, pd.Series]:
        if (kept := self._templates.pop(targets, None)) is not None:  # No two threads share one.
            return kept
        buffer = np.empty(self.engine.cells(targets))
        return buffer, pd.Series(buffer, self.settings(targets), name="probability", copy=False)

    def _targets(self, target: Any) -> Scope:
        single = isinstance(target, str) or not isinstance(target, Iterable)
        single = single or (isinstance(target, Hashable) and target in self._position)
        targets = (self.number_of(target),) if single else tuple(map(self.number_of, target))
        if not targets or len(set(targets)) < len(targets):
            raise PgmBayesError(f"The targets must be one or more distinct nodes: {shown(target)}.")
        if len(targets) > 1 and (continuous := [at for at in targets if at in self.continuous]):
            raise PgmBayesError(
                f"{shown(self.columns[continuous[0]].name)} is continuous and has no states, so it "
                "cannot be part of a joint table. Ask for it alone."
            )
        return targets

    def _possible(self, evidence: Conditioned, mode: int, given: Given) -> Answer:
        answer = self.engine.run(evidence.cells.codes, evidence.soft, mode=mode)
        if answer.logs[0, 0] == -np.inf:
            raise impossible(given)
        return answer

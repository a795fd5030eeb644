"""The one variable-elimination engine: plan once from shapes, then run the plan on rows."""

import contextlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pgm_bayes.errors import TooLargeError
from pgm_bayes.inference.elimination_kernels import (
    DRAW,
    EXPECTED_COUNTS,
    SUM,
    TILE,
    Job,
    Workspace,
    eliminate,
)
from pgm_bayes.inference.factors import FactorLayout, flat_rows, lay_out
from pgm_bayes.inference.planning import MAX_AXES, SOMETIMES, Plan, make_plan, roles_in
from pgm_bayes.runtime.arrays import MISSING, Array, Scope, log

MAX_BYTES = 3 * 2**30
MAX_WORK = 2e10
# A row whose messages pass this under the shared order is planned again by itself.
SHARED_ENTRIES = 2**20
_KEPT_PLANS, _KEPT_POOL = 256, 2**16
_HUGE = 10**300  # More would not convert to a float.
_NOTHING = np.empty(0)

# Soft evidence: for a scope, one table of log-likelihoods a row, with the rows on the first axis.
Soft = dict[Scope, Array]


@dataclass
class Answer:
    """What a run gives. Which parts are filled depends on its mode."""

    logs: Array  # (cell of the targets, row): log P(targets, evidence), or its maximum
    codes: Array  # MAX and DRAW: the rows, completed
    mass: Array  # EXPECTED_COUNTS: the expected count of each table entry, flat
    soft_mass: list[Array]  # EXPECTED_COUNTS: each row's weighted posterior over each soft scope
    job: Job | None  # Kept if it is small, so that it can be run again.


class _Prepared(NamedTuple):
    plan: Plan
    rank: Array
    targets: Array
    n_cells: int
    idle_spaces: list[Workspace]


class Engine:
    """Exact inference on conditional tables.

    `families` hold each table's variables, the child last, and list parents before children.
    """

    def __init__(
        self, cards: Sequence[int], families: Sequence[Scope], tables: Sequence[Array]
    ) -> None:
        self.cards, self.families = np.array(cards, np.int64), families
        self.unobserved = np.full((len(cards), 1), MISSING, np.uint16)
        self.layout = lay_out(self.cards, families)
        self.values = log(np.concatenate([np.empty(0), *(table.ravel("F") for table in tables)]))
        self._prepared: dict[Any, _Prepared] = {}
        self._jobs: dict[Any, Any] = {}

    def cells(self, scope: Scope) -> int:
        """The number of joint states of some variables."""
        return math.prod([int(self.cards[variable]) for variable in scope])

    def tables(self, flat: Array) -> list[Array]:
        """Cut a flat array, such as an answer's mass, into one array a family."""
        base, cards = self.layout.base.tolist(), self.cards.tolist()
        return [
            flat[start:stop].reshape([cards[variable] for variable in family], order="F")
            for family, start, stop in zip(self.families, base, base[1:])
        ]

    def plan(self, codes: Array, soft: Soft, targets: Scope = (), mode: int = SUM) -> Plan:
        """The plan that `run` would follow."""
        return self._prepare(
            self._layout(soft, 1), roles_in(codes, targets), soft, targets, mode
        ).plan

    def run_one(self, codes: Array, soft: Soft, targets: Scope) -> Array:
        """The logs of `run` for one row. When only the values change, the same job is run again."""
        key = (codes == self.unobserved).tobytes(), targets
        # Taken out while in use, so that two threads never share it.
        job, space = self._jobs.pop(key, (None, None)) if not soft else (None, None)
        if job is None:
            answer = self.run(codes, soft, targets)
            if soft or answer.job is None:
                return answer.logs[:, 0]
            prepared = self._prepare(self.layout, roles_in(codes, targets), soft, targets, SUM)
            job = answer.job._replace(codes=codes.copy())
            space = _take_space(self.layout, prepared)
            if len(self._jobs) >= _KEPT_PLANS:
                self._jobs.clear()
        else:
            job.codes[...] = codes
            job.out.fill(0.0)
            eliminate(self.layout, job, space, None)
        logs = job.out.flatten()
        self._jobs[key] = job, space
        return logs

    def run(
        self,
        codes: Array,
        soft: Soft,
        targets: Scope = (),
        mode: int = SUM,
        weights: Array | None = None,
        rng: np.random.Generator | None = None,
    ) -> Answer:
        """Eliminate all but the targets, for (variable, row) codes in which they are missing."""
        n_rows, n_shared = codes.shape[1], len(self.values)
        layout, roles = self._layout(soft, n_rows), roles_in(codes, targets)
        prepared = self._prepare(layout, roles, soft, targets, mode)
        plan, rank, target_array, n_cells, idle = prepared
        if n_rows > 1 and SOMETIMES in roles:
            plan = plan._replace(entries=min(plan.entries, SHARED_ENTRIES), work=0.0)
        _check_size(plan, mode, n_cells * n_rows)

        rows_of_soft = [flat_rows(tables).ravel() for tables in soft.values()]
        pool = np.empty(n_shared + sum(map(len, rows_of_soft)) + int(plan.entries))
        pool[:n_shared] = self.values
        spans, start = [], n_shared
        for values in rows_of_soft:
            spans.append(slice(start, start := start + len(values)))
            pool[spans[-1]] = values
        numbers, mass, filled, out = _NOTHING, _NOTHING, codes, np.zeros((n_cells, n_rows))
        if mode == EXPECTED_COUNTS:
            numbers, mass = (
                np.ones(n_rows) if weights is None else np.array(weights),
                np.zeros(len(pool)),
            )
        elif mode != SUM:
            numbers, filled = (
                _NOTHING if rng is None else rng.random(n_rows * len(plan.order)),
                codes.copy(),
            )
        job = Job(mode, plan.factors, plan.order, rank, target_array, filled, pool, numbers, out)
        space = _take_space(layout, prepared)
        eliminate(layout, job, space, None if mode == SUM else mass)
        idle.append(space)

        answer = Answer(
            out, filled, mass[:n_shared].copy(), [], job if len(pool) <= _KEPT_POOL else None
        )
        if mode == EXPECTED_COUNTS:
            for span, tables in zip(spans, soft.values()):
                answer.soft_mass.append(
                    mass[span].reshape(n_rows, -1).reshape(tables.shape, order="F").copy()
                )
        elif mode >= DRAW:
            filled[self.cards == 1] = 0
        if plan.entries == SHARED_ENTRIES:
            self._redo_wide_rows(answer, codes, soft, targets, mode, weights, rng)
        return answer

    def _redo_wide_rows(
        self,
        answer: Answer,
        codes: Array,
        soft: Soft,
        targets: Scope,
        mode: int,
        weights: Array | None,
        rng: np.random.Generator | None,
    ) -> None:
        """Give the rows that did not fit a plan for their own pattern of holes."""
        patterns: dict[bytes, list[int]] = {}
        for row in np.flatnonzero(np.isnan(answer.logs[0])).tolist():
            patterns.setdefault((codes[:, row] == MISSING).tobytes(), []).append(row)
        for rows in patterns.values():
            some_soft = {scope: tables[rows] for scope, tables in soft.items()}
            some_weights = None if weights is None else weights[rows]
            part = self.run(codes.take(rows, axis=1), some_soft, targets, mode, some_weights, rng)
            answer.logs[:, rows], answer.codes[:, rows] = part.logs, part.codes
            answer.mass += part.mass
            for whole, some in zip(answer.soft_mass, part.soft_mass):
                whole[rows] = some

    def _layout(self, soft: Soft, n_rows: int) -> FactorLayout:
        return lay_out(self.cards, self.families, list(soft), n_rows) if soft else self.layout

    def _prepare(
        self, layout: FactorLayout, roles: Array, soft: Soft, targets: Scope, mode: int
    ) -> _Prepared:
        key = roles.tobytes(), tuple(soft), targets, mode == SUM
        prepared = self._prepared.get(key)
        if prepared is None:
            plan = make_plan(layout, roles, prune=mode == SUM)
            rank = np.full(len(roles), len(plan.order))
            rank[plan.order] = np.arange(len(plan.order))
            if len(self._prepared) >= _KEPT_PLANS:
                self._prepared.clear()
            prepared = self._prepared[key] = _Prepared(
                plan, rank, np.array(targets, np.int64), self.cells(targets), []
            )
        return prepared


def plan_bytes(plan: Plan, mode: int, n_cells: int = 1) -> float:
    """The memory that a plan's messages and answers take. The backward run doubles the former."""
    return 8 * (plan.entries * (2 if mode == EXPECTED_COUNTS else 1) + min(n_cells, _HUGE))


def _check_size(plan: Plan, mode: int, n_cells: int) -> None:
    needed = plan_bytes(plan, mode, n_cells)
    if needed > MAX_BYTES or plan.work > MAX_WORK:
        raise TooLargeError(
            f"Exact inference here has width {plan.width}, and needs {needed / 2**30:.3g} GB and "
            f"{plan.work:.2g} products; the limits are {MAX_BYTES / 2**30:g} GB and {MAX_WORK:g}. "
            "Observe more nodes, ask about fewer, or sample with "
            "query(method='likelihood_weighting') or query(method='gibbs')."
        )


def _take_space(layout: FactorLayout, prepared: _Prepared) -> Workspace:
    """Working arrays that no other thread is using."""
    with contextlib.suppress(IndexError):
        return prepared.idle_spaces.pop()
    plan, n_targets = prepared.plan, len(prepared.targets)
    n_factors, n_steps = len(plan.factors), len(plan.order)
    n_axes = max(min(plan.width, MAX_AXES), n_targets, 1)
    n_terms, n_links = n_factors + n_steps + 1, len(layout.variables) + n_steps * n_axes
    return Workspace(
        offset=np.empty((n_factors, TILE), np.uint32),
        is_open=np.empty((n_factors, TILE), np.uint8),
        any_open=np.empty(TILE, np.uint8),
        head=np.empty(n_steps + 1, np.int64),
        message=np.empty(n_steps + 1, np.int64),
        mark=np.full(len(layout.cards), -1),
        next_term=np.empty(n_terms, np.int64),
        term_base=np.empty(n_terms, np.int64),
        term_bounds=np.zeros(n_terms, np.int64),
        term_variables=np.empty(n_links, np.int64),
        term_strides=np.empty(n_links, np.int64),
        axes=np.empty(n_axes, np.int64),
        digits=np.empty(n_axes, np.int64),
        at=np.empty(n_terms, np.int64),
        inner=np.empty(n_terms, np.int64),
        outer=np.empty((n_axes, n_terms), np.int64),
        sums=np.empty(layout.cards.max()),
    )

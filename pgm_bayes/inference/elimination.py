"""The one variable-elimination engine: plan once from shapes, then run the plan on rows.

A run has one of four modes: SUM gives marginals, EXPECTED_COUNTS the posterior count of each table
entry, DRAW a completion drawn from the posterior, and MAX the most probable completion.
"""

import contextlib
import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pgm_bayes.errors import TooLargeError
from pgm_bayes.inference.factors import flat_rows, lay_out
from pgm_bayes.inference.planning import Plan, Roles, make_plan, roles_in
from pgm_bayes.kernels.elimination import (
    DRAW,
    DRAW_MANY,
    EXPECTED_COUNTS,
    MAX,
    SUM,
    TILE,
    Buckets,
    Job,
    LookUps,
    eliminate,
)
from pgm_bayes.kernels.factors import FactorLayout
from pgm_bayes.kernels.planning import MAX_AXES, SOMETIMES
from pgm_bayes.runtime.arrays import MISSING, Array, Codes, Floats, Integers, Scope, log

MAX_BYTES = 3 * 2**30
MAX_WORK = 2e10
# A row whose messages pass this under the shared order is planned again by itself.
SHARED_ENTRIES = 2**20
_KEPT_PLANS = 256
_KEPT_POOL = 2**16
_HUGE = 10**300  # More would not convert to a float.
_UNUSED = np.empty(0)

# Soft evidence: for a scope, one table of log-likelihoods per row, with the rows on the first axis.
Soft = dict[Scope, Floats]


@dataclass
class Answer:
    """What a run gives. Which parts are filled depends on its mode."""

    logs: Floats  # (cell of the targets, row): log P(targets, evidence), or its maximum
    codes: Codes  # MAX and DRAW: the rows, completed
    mass: Floats  # EXPECTED_COUNTS: the expected count of each table entry, flat
    soft_mass: list[Floats]  # EXPECTED_COUNTS: each row's weighted posterior over each soft scope

    def update(self, rows: list[int], part: "Answer") -> None:
        """Take in the answer for some rows that this one left out."""
        self.logs[:, rows] = part.logs
        self.codes[:, rows] = part.codes
        self.mass += part.mass
        for whole, some in zip(self.soft_mass, part.soft_mass):
            whole[rows] = some


class _Workspace(NamedTuple):
    """The kernel's working arrays. A plain sum that eliminates nothing has no buckets."""

    look_ups: LookUps
    buckets: Buckets | None


class _Prepared(NamedTuple):
    """A cached plan. Idle items are taken out while in use, so that threads never share one."""

    plan: Plan
    rank: Integers
    targets: Integers
    n_cells: int
    needs_buckets: bool
    idle_spaces: list[_Workspace]
    idle_queries: list[tuple[Job, _Workspace]]

    def job(
        self,
        mode: int,
        codes: Codes,
        pool: Floats,
        weights: Floats = _UNUSED,
        uniforms: Floats = _UNUSED,
    ) -> Job:
        factors, order = self.plan.factors, self.plan.order
        out = np.zeros((self.n_cells, codes.shape[1]))
        return Job(
            mode, factors, order, self.rank, self.targets, codes, pool, weights, uniforms, out
        )


class Engine:
    """Exact inference on conditional tables.

    `families` hold each table's variables, the child last, and list parents before children.
    `stages` are those of `make_plan`.
    """

    def __init__(
        self,
        cards: Sequence[int],
        families: Sequence[Scope],
        tables: Sequence[Floats],
        stages: Sequence[float] = (),
    ) -> None:
        self.stages = stages
        self.cards = np.array(cards, np.int64)
        self.families = families
        self.unobserved = np.full((len(cards), 1), MISSING, np.uint16)
        self.layout = lay_out(self.cards, families)
        self.values = log(np.concatenate([np.empty(0), *(table.ravel("F") for table in tables)]))
        self._prepared: dict[tuple[object, ...], _Prepared] = {}
        self._most_work = self._most_entries = math.inf

    def cells(self, scope: Scope) -> int:
        """The number of joint states of some variables."""
        return math.prod([int(self.cards[variable]) for variable in scope])

    def tables(self, flat: Array) -> list[Array]:
        """Cut a flat array, such as an answer's mass, into one array per family."""
        base, cards = self.layout.base.tolist(), self.cards.tolist()
        return [
            flat[start:stop].reshape([cards[variable] for variable in family], order="F")
            for family, start, stop in zip(self.families, base, base[1:])
        ]

    def plan(self, codes: Codes, soft: Soft, targets: Scope = (), mode: int = SUM) -> Plan:
        """The plan that `run` would follow."""
        roles = roles_in(codes, targets)
        return self._prepare(self._layout(soft, 1), roles, soft, targets, mode).plan

    def run_one(self, codes: Codes, soft: Soft, targets: Scope) -> Floats:
        """The logs of `run` for one row. A small job is kept with its plan, and run again."""
        if soft:
            return self.run(codes, soft, targets).logs[:, 0]
        prepared = self._prepare(self.layout, roles_in(codes, targets), soft, targets, SUM)
        try:
            job, space = prepared.idle_queries.pop()
        except IndexError:
            if len(self.values) + prepared.plan.entries > _KEPT_POOL:
                return self.run(codes, soft, targets).logs[:, 0]
            _check_size(prepared.plan, SUM, prepared.n_cells)
            job = prepared.job(SUM, codes.copy(), self._pool(soft, prepared.plan))
            space = _take_space(self.layout, prepared)
        job.codes[...] = codes
        job.out.fill(0.0)
        eliminate(self.layout, job, *space, None)
        logs = job.out.flatten()
        prepared.idle_queries.append((job, space))
        return logs

    def run(
        self,
        codes: Codes,
        soft: Soft,
        targets: Scope = (),
        mode: int = SUM,
        weights: Floats | None = None,
        rng: np.random.Generator | None = None,
    ) -> Answer:
        """Eliminate all but the targets, for (variable, row) codes in which they are missing."""
        n_rows = codes.shape[1]
        layout = self._layout(soft, n_rows)
        roles = roles_in(codes, targets)
        prepared = self._prepare(layout, roles, soft, targets, mode)
        plan = prepared.plan
        if n_rows > 1 and SOMETIMES in roles:
            plan = plan._replace(entries=min(plan.entries, SHARED_ENTRIES), work=0.0)
        if plan.work > self._most_work or plan.entries > self._most_entries:
            unanswered = np.full((prepared.n_cells, n_rows), np.nan)
            return Answer(unanswered, codes, _UNUSED, [])
        _check_size(plan, mode, prepared.n_cells * n_rows)

        pool = self._pool(soft, plan)
        mass = _UNUSED
        if mode == SUM:
            job = prepared.job(mode, codes, pool)
        elif mode == EXPECTED_COUNTS:
            mass = np.zeros(len(pool))
            row_weights = np.ones(n_rows) if weights is None else np.array(weights)
            job = prepared.job(mode, codes, pool, row_weights)
        else:
            uniforms = _UNUSED if rng is None else rng.random(n_rows * len(plan.order))
            job = prepared.job(mode, codes.copy(), pool, uniforms=uniforms)
        space = _take_space(layout, prepared)
        eliminate(layout, job, *space, None if mode == SUM else mass)
        prepared.idle_spaces.append(space)

        answer = Answer(job.out, job.codes, mass[: len(self.values)].copy(), [])
        if mode == EXPECTED_COUNTS:
            for factor, tables in enumerate(soft.values(), len(self.families)):
                by_row = mass[layout.base[factor] : layout.base[factor + 1]].reshape(n_rows, -1)
                answer.soft_mass.append(by_row.reshape(tables.shape, order="F").copy())
        elif mode in (DRAW, MAX):
            answer.codes[self.cards == 1] = 0
        if plan.entries == SHARED_ENTRIES:
            for rows in _unanswered_rows(answer, codes):  # Each pattern gets a plan of its own.
                some_soft = {scope: tables[rows] for scope, tables in soft.items()}
                some_weights = None if weights is None else weights[rows]
                some_codes = codes.take(rows, axis=1)
                answer.update(
                    rows, self.run(some_codes, some_soft, targets, mode, some_weights, rng)
                )
        return answer

    def draws(
        self, codes: Codes, soft: Soft, n_samples: int, rng: np.random.Generator
    ) -> Codes | None:
        """Completions of one row, from its exact posterior; None if the row is impossible."""
        layout = self._layout(soft, 1)
        prepared = self._prepare(layout, roles_in(codes, ()), soft, (), DRAW)
        _check_size(prepared.plan, DRAW, 1)
        uniforms = rng.random(n_samples * len(prepared.plan.order))
        job = prepared.job(DRAW_MANY, codes, self._pool(soft, prepared.plan), uniforms=uniforms)
        job = job._replace(codes=codes.repeat(n_samples, axis=1))
        eliminate(layout, job, *_take_space(layout, prepared), _UNUSED)
        job.codes[self.cards == 1] = 0
        return job.codes if job.out[0, 0] > -np.inf else None

    def within(self, most_work: float, most_entries: float) -> "Engine":
        """The same engine, whose sums are NaN for the rows that would need more than this."""
        engine = copy.copy(self)
        engine._most_work, engine._most_entries = most_work, most_entries
        return engine

    def with_floor(self, least_log: float) -> "Engine":
        """The same engine with no table entry's logarithm below a floor."""
        engine = copy.copy(self)
        engine.values = np.maximum(self.values, least_log)
        engine._prepared = {}
        return engine

    def _pool(self, soft: Soft, plan: Plan) -> Floats:
        """The tables' values, then those of the soft evidence, then room for the messages."""
        parts = [self.values, *(flat_rows(tables).ravel() for tables in soft.values())]
        n_values = sum(map(len, parts))
        pool = np.empty(n_values + int(plan.entries))
        np.concatenate(parts, out=pool[:n_values])
        return pool

    def _layout(self, soft: Soft, n_rows: int) -> FactorLayout:
        return lay_out(self.cards, self.families, list(soft), n_rows) if soft else self.layout

    def _prepare(
        self, layout: FactorLayout, roles: Roles, soft: Soft, targets: Scope, mode: int
    ) -> _Prepared:
        key = roles.tobytes(), tuple(soft), targets, mode == SUM
        prepared = self._prepared.get(key)
        if prepared is None:
            plan = make_plan(layout, roles, prune=mode == SUM, stages=self.stages)
            rank = np.full(len(roles), len(plan.order))
            rank[plan.order] = np.arange(len(plan.order))
            if len(self._prepared) >= _KEPT_PLANS:
                self._prepared.clear()
            needs_buckets = mode != SUM or len(plan.order) > 0 or len(targets) > 1
            prepared = _Prepared(
                plan, rank, np.array(targets, np.int64), self.cells(targets), needs_buckets, [], []
            )
            self._prepared[key] = prepared
        return prepared


def plan_bytes(plan: Plan, mode: int, n_cells: int = 1) -> float:
    """The memory that a plan's messages and answers take. The backward run doubles the former."""
    return 8 * (plan.entries * (2 if mode == EXPECTED_COUNTS else 1) + min(n_cells, _HUGE))


def _unanswered_rows(answer: Answer, codes: Codes) -> list[list[int]]:
    """The rows whose messages did not fit, grouped by their pattern of missing cells."""
    patterns: dict[bytes, list[int]] = {}
    for row in np.flatnonzero(np.isnan(answer.logs[0])).tolist():
        patterns.setdefault((codes[:, row] == MISSING).tobytes(), []).append(row)
    return list(patterns.values())


def _check_size(plan: Plan, mode: int, n_cells: int) -> None:
    needed = plan_bytes(plan, mode, n_cells)
    if needed > MAX_BYTES or plan.work > MAX_WORK:
        raise TooLargeError(
            f"Exact inference here has width {plan.width}, and needs {needed / 2**30:.3g} GB and "
            f"{plan.work:.2g} products; the limits are {MAX_BYTES / 2**30:g} GB and {MAX_WORK:g}. "
            "Observe more nodes, ask about fewer, or sample with "
            "query(method='likelihood_weighting') or query(method='gibbs')."
        )


def _take_space(layout: FactorLayout, prepared: _Prepared) -> _Workspace:
    """Working arrays that no other thread is using."""
    with contextlib.suppress(IndexError):
        return prepared.idle_spaces.pop()
    n_factors = len(prepared.plan.factors)
    look_ups = LookUps(
        offset=np.empty((n_factors, TILE), np.uint32),
        is_open=np.empty((n_factors, TILE), np.uint8),
        any_open=np.empty(TILE, np.uint8),
        target_stride=np.empty(n_factors, np.int64),
    )
    return _Workspace(look_ups, _new_buckets(layout, prepared) if prepared.needs_buckets else None)


def _new_buckets(layout: FactorLayout, prepared: _Prepared) -> Buckets:
    plan = prepared.plan
    n_steps = len(plan.order)
    n_axes = max(min(plan.width, MAX_AXES), len(prepared.targets), 1)
    n_terms = len(plan.factors) + n_steps + 1
    n_links = len(layout.variables) + n_steps * n_axes
    return Buckets(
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
        entry=np.empty(n_terms, np.int64),
        inner=np.empty(n_terms, np.int64),
        outer=np.empty((n_axes, n_terms), np.int64),
        sums=np.empty(layout.cards.max()),
    )

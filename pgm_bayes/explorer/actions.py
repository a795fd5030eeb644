"""What each message from the browser does. A message names a method, and holds its arguments."""

from collections.abc import Hashable

import pandas as pd

from pgm_bayes.data.column import MISSING_STATE, Column
from pgm_bayes.errors import PgmBayesError
from pgm_bayes.explorer.exploration import Exploration
from pgm_bayes.explorer.members import far_number_notes
from pgm_bayes.explorer.scene import PlacedScene
from pgm_bayes.explorer.typed import (
    finding_phrase,
    in_whole_bins,
    reading_of,
    typed_finding,
    typed_number,
)
from pgm_bayes.model.likelihood import Likelihood
from pgm_bayes.plotting.appearance import Appearance
from pgm_bayes.plotting.layout import Space


class Actions:
    """An exploration, with the picture that numbers its nodes, and what is selected in it."""

    def __init__(self, exploration: Exploration, appearance: Appearance) -> None:
        self._appearance = appearance
        self.exploration = exploration
        self._placed = PlacedScene(exploration.state, appearance)
        self._selected: tuple[Hashable, ...] = ()

    @property
    def placed(self) -> PlacedScene:
        """The layout of the graph on show."""
        state = self.exploration.state
        lacks_room_for_bars = bool(state.answers.marginals) and not self._placed.columns
        if self._placed.laid_out_for is not state.laid_out_for or lacks_room_for_bars:
            self._placed = PlacedScene(state, self._appearance)
        return self._placed

    @property
    def selected(self) -> tuple[Hashable, ...]:
        """Nothing, a node, or the ends of an arc."""
        graph = self.exploration.state.graph
        arc_is_gone = len(self._selected) == 2 and not graph.has_edge(*self._selected)
        if arc_is_gone or not set(self._selected) <= set(graph):
            self._selected = ()
        return self._selected

    def select(self, nodes: list[int]) -> None:
        """Select nothing, a node, or an arc."""
        self._selected = tuple(map(self._name, nodes))

    def bar(self, node: int, row: int) -> None:
        """Observe the state of a bar in the picture, or clear it. Any other row selects its node."""
        name = self._name(node)
        marginal = self.exploration.state.answers.marginals.get(name)
        is_discrete = marginal is not None and self._column(node).discrete
        if not is_discrete or row >= len(states := self.placed.shown_states(name, marginal)):
            self.select([node])
            return
        findings = self.exploration.state.findings
        if name in findings and marginal is not None and marginal.iloc[states[row]] == 1:
            self.clear(node)
        else:
            self.observe(node, int(states[row]))

    def observe(self, node: int, code: int) -> None:
        """Observe a state."""
        column = self._column(node)
        if (
            column.missing_state
            and code == column.n_states - 1
            and len(self.exploration.members) > 1
        ):
            self.exploration.set_finding(column.name, None)
        elif obstacle := self.exploration.why_no_bins(column.name):
            self.select([node])
            raise PgmBayesError(obstacle)
        else:
            self.exploration.set_finding(column.name, column.states[code])

    def enter(self, node: int, text: str) -> None:
        """Observe a typed value or interval, or with no text, clear it."""
        column = self._column(node)
        if not text.strip():
            self.clear(node)
            self.exploration.say(f"{column.name} is cleared.")
            return
        value = typed = typed_finding(column, text.strip())
        is_interval = isinstance(typed, pd.Interval)
        is_bin = typed in column.code_of and typed != MISSING_STATE
        if (is_interval or is_bin) and (obstacle := self.exploration.why_no_bins(column.name)):
            raise PgmBayesError(f"{finding_phrase(column, typed)} was not taken. {obstacle}")
        if is_interval and column.kind == "bins":
            value = in_whole_bins(column, typed)
        self.exploration.set_finding(column.name, value)
        model = self.exploration.state.model
        cautions = far_number_notes(model, {column.name: value}) if model else []
        self.exploration.say(" ".join([reading_of(column, typed, value), *cautions]))

    def likelihood(self, node: int, texts: list[str]) -> None:
        """Give uncertain evidence."""
        likelihood = Likelihood(dict(zip(self._column(node).states, map(typed_number, texts))))
        self.exploration.set_finding(self._name(node), likelihood, is_done=False)

    def switch(self, node: int) -> None:
        """Turn a finding from seeing to doing, or back."""
        name, state = self._name(node), self.exploration.state
        if name in state.findings:
            self.exploration.set_finding(name, state.findings[name], name in state.evidence)

    def clear(self, node: int) -> None:
        """Drop one finding."""
        self.exploration.clear_finding(self._name(node))

    def clear_all(self) -> None:
        """Drop every finding."""
        self.exploration.set_findings({}, {})

    def entry(self, node: int, row: int, column: int, text: str) -> None:
        """Change an entry of a node's table."""
        self.exploration.set_entry(self._name(node), row, column, typed_number(text))

    def error_bars(self) -> None:
        """Show or hide credible intervals."""
        self.exploration.toggle_error_bars()

    def change(self, move: str, parent: int, child: int) -> None:
        """Add, remove or reverse an arc."""
        self.exploration.change(move, (self._name(parent), self._name(child)))
        self._keep_arcs_clear()

    def rule(self, rule: str, parent: int, child: int) -> None:
        """Pin or forbid an arc, or lift that rule."""
        self.exploration.toggle_rule(rule, (self._name(parent), self._name(child)))
        self._keep_arcs_clear()

    def lift_tiers(self) -> None:
        """Drop the tiers that the graph was learned under."""
        self.exploration.lift_tiers()

    def lift_max_parents(self) -> None:
        """Drop the limit on parents that the graph was learned under."""
        self.exploration.lift_max_parents()

    def step(self, step: int) -> None:
        """Show a step of the history."""
        self.exploration.go_to_step(step)

    def member(self, member: int) -> None:
        """Show a member of the mixture."""
        self.exploration.show_member(member)

    def tidy(self, width: float, height: float) -> None:
        """Lay the graph out afresh, for a picture of so many pixels."""
        self.exploration.tidy(Space(max(width, 200.0), max(height, 200.0)))

    def undo(self) -> None:
        """Take back the last change."""
        self.exploration.undo()

    def _keep_arcs_clear(self) -> None:
        if self.placed.is_outgrown_by(self.exploration.state):
            self.exploration.make_room()

    def _name(self, node: int) -> Hashable:
        return list(self.exploration.state.graph)[node]

    def _column(self, node: int) -> Column:
        network = self.exploration.state.network
        if network is None:
            raise PgmBayesError(self.exploration.state.why_no_tables)
        return network.columns[network.core.number_of(self._name(node))]

"""How graphs are scored: the criterion, and what is done about missing cells."""

from dataclasses import dataclass
from functools import partial
from typing import Self

from pgm_bayes.counting.counter import Counter
from pgm_bayes.data.tables.encoded import Rows
from pgm_bayes.errors import PgmBayesError, check_choice, check_number, warn
from pgm_bayes.learning.reading import LIKELIHOOD_CRITERIA, SEARCHES
from pgm_bayes.learning.scoring.additive.completion import completed, with_missing_states
from pgm_bayes.learning.scoring.additive.scorer import AdditiveScorer
from pgm_bayes.learning.scoring.criteria import CRITERIA, CountScorer
from pgm_bayes.learning.scoring.interventions import InterventionScorer
from pgm_bayes.learning.scoring.linear import LinearScorer
from pgm_bayes.learning.scoring.scorer import Scorer
from pgm_bayes.learning.scoring.user_function import FunctionScorer
from pgm_bayes.model.core import check_parents
from pgm_bayes.runtime.threads import one_blas_thread
from pgm_bayes.structures.dags import Parents
from pgm_bayes.structures.record import CriterionLike as CriterionLike
from pgm_bayes.structures.record import LearningRecord, criterion_name, without_synonym


@dataclass(frozen=True)
class Scoring:
    """The options of a score, checked."""

    criterion: CriterionLike = "bic"
    ess: float = 1.0
    missing: str = "em"
    additive: bool = False
    is_tempered: bool = False  # As in `LinearScorer`. A classifier keeps the plain likelihood.

    def __post_init__(self) -> None:
        if not callable(self.criterion):
            check_choice("criterion", self.criterion, [*CRITERIA, "mdl"])
        object.__setattr__(self, "criterion", without_synonym(self.criterion))
        check_number("ess", self.ess, above=True)
        check_choice("missing", self.missing, SEARCHES.missing)
        if self.ess != 1 and self.criterion != "bdeu":
            warn(f"ess is for criterion='bdeu', and has no effect on {self.name}.")

    @classmethod
    def of(cls, record: LearningRecord) -> Self:
        """The scoring that a record names. Its defaults are EM and BIC, extended if additive."""
        additive = record.numeric == "additive"
        criterion = record.criterion
        if criterion is None:
            criterion = "ebic" if additive else "bic"
        if isinstance(criterion, str) and criterion.endswith("()"):
            raise PgmBayesError(
                f"The graph was learned with the function {criterion}, which a graph cannot hold. "
                "Pass it, or another, as criterion=."
            )
        missing = record.missing if record.missing in ("state", "drop") else "em"
        return cls(
            criterion,
            1.0 if record.ess is None else record.ess,
            missing,
            additive,
            is_tempered=criterion != "loglik",
        )

    @property
    def name(self) -> str:
        """The criterion as text."""
        return criterion_name(self.criterion)

    @property
    def favours_sparse_tables(self) -> bool:
        """Whether a family with more cells than rows can win on pure noise, as it pays for no empty cell."""
        return self.criterion in ("bdeu", "k2")

    @property
    def scores_numbers(self) -> bool:
        """Whether the criterion is a penalised likelihood, which continuous nodes have too."""
        return self.criterion in LIKELIHOOD_CRITERIA

    def counter(self, rows: Rows, n_jobs: int | None) -> Counter:
        """A counter over the rows that all scores are to come from."""
        if self.missing == "drop":
            rows = rows.complete(range(len(rows.columns)))
            if not rows.n_rows:
                raise PgmBayesError("Every row has a missing cell. Use missing='em' or 'state'.")
        if self.additive and not rows.in_memory:  # No statistics add up to its regressions.
            rows = rows.sample()
        return Counter(rows, n_jobs)

    def scorer(self, counter: Counter, unit: float = 1.0, *, fractional: bool = False) -> Scorer:
        """The criterion, bound to rows that are each worth `unit`."""
        if (counter.is_linear or self.additive) and not self.scores_numbers:
            raise PgmBayesError(
                f"The criterion {self.name} scores counts, and continuous nodes have none. "
                "Use 'bic', 'ebic', 'aic' or 'loglik', or numeric='bins'."
            )
        if self.additive:
            return self._additive_scorer(counter)
        scorer = self._plain_scorer(counter, unit, fractional)
        if not counter.data.intervened:
            return scorer
        return InterventionScorer(
            scorer, lambda observed: self._plain_scorer(observed, unit, fractional)
        )

    def check_parents(self, counter: Counter, parents: Parents) -> None:
        """Refuse an arc that the kinds of its ends rule out. The additive score takes any."""
        if not self.additive:
            check_parents(counter.columns, parents)

    @one_blas_thread()
    def _additive_scorer(self, counter: Counter) -> AdditiveScorer:
        rows = counter.rows_in_memory()
        if any(counter.has_holes):
            rows = with_missing_states(rows) if self.missing == "state" else completed(rows)
            counter = Counter(rows, counter.n_jobs)
        return AdditiveScorer(counter, partial(CountScorer, name=self.name))

    def _plain_scorer(self, counter: Counter, unit: float, fractional: bool) -> Scorer:
        if callable(self.criterion):
            return FunctionScorer(counter, self.criterion, unit)
        scorer = CountScorer(counter, self.criterion, self.ess, unit, fractional)
        return LinearScorer(scorer, self.is_tempered) if counter.is_linear else scorer

    def needs_em(self, counter: Counter) -> bool:
        """Whether scores come from expected statistics. A missing number cannot be a state."""
        if self.additive:  # It completes the rows once, whatever the graph.
            return False
        return counter.is_incomplete if self.missing == "em" else counter.lacks_numbers

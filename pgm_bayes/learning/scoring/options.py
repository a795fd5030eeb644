"""How graphs are scored: the criterion, and what is done about missing cells."""

from dataclasses import dataclass
from typing import Self

from pgm_bayes.counting.counter import Counter
from pgm_bayes.data.tables.encoded import Rows
from pgm_bayes.errors import PgmBayesError, check_choice, check_number, warn
from pgm_bayes.kernels.scoring import LIKELIHOOD
from pgm_bayes.learning.reading import SEARCHES
from pgm_bayes.learning.scoring.criteria import CRITERIA, CountScorer
from pgm_bayes.learning.scoring.interventions import InterventionScorer
from pgm_bayes.learning.scoring.linear import LinearScorer
from pgm_bayes.learning.scoring.scorer import Scorer
from pgm_bayes.learning.scoring.user_function import FunctionScorer
from pgm_bayes.structures.record import CriterionLike as CriterionLike
from pgm_bayes.structures.record import LearningRecord, criterion_name


@dataclass(frozen=True)
class Scoring:
    """The options of a score, checked."""

    criterion: CriterionLike = "bic"
    ess: float = 1.0
    missing: str = "em"

    def __post_init__(self) -> None:
        if not callable(self.criterion):
            check_choice("criterion", self.criterion, CRITERIA)
        check_number("ess", self.ess, above=True)
        check_choice("missing", self.missing, SEARCHES.missing)
        if self.ess != 1 and self.criterion != "bdeu":
            warn(f"ess is for criterion='bdeu', and has no effect on {self.name}.")

    @classmethod
    def of(cls, record: LearningRecord) -> Self:
        """The scoring that a record names. Its defaults are BIC and EM."""
        criterion = "bic" if record.criterion is None else record.criterion
        if isinstance(criterion, str) and criterion.endswith("()"):
            raise PgmBayesError(
                f"The graph was learned with the function {criterion}, which a graph cannot hold. "
                "Pass it, or another, as criterion=."
            )
        missing = record.missing if record.missing in ("state", "drop") else "em"
        return cls(criterion, 1.0 if record.ess is None else record.ess, missing)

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
        return not callable(self.criterion) and CRITERIA[self.criterion].term == LIKELIHOOD

    def counter(self, rows: Rows, n_jobs: int | None) -> Counter:
        """A counter over the rows that all scores are to come from."""
        if self.missing == "drop":
            rows = rows.complete(range(len(rows.columns)))
            if not rows.n_rows:
                raise PgmBayesError("Every row has a missing cell. Use missing='em' or 'state'.")
        return Counter(rows, n_jobs)

    def scorer(self, counter: Counter, unit: float = 1.0, *, fractional: bool = False) -> Scorer:
        """The criterion, bound to rows that are each worth `unit`."""
        if counter.is_linear and not self.scores_numbers:
            raise PgmBayesError(
                f"The criterion {self.name} scores counts, and continuous nodes have none. "
                "Use 'bic', 'ebic', 'aic' or 'loglik', or numeric='bins'."
            )
        scorer = self._plain_scorer(counter, unit, fractional)
        if not counter.data.intervened:
            return scorer
        return InterventionScorer(
            scorer, lambda observed: self._plain_scorer(observed, unit, fractional)
        )

    def _plain_scorer(self, counter: Counter, unit: float, fractional: bool) -> Scorer:
        if callable(self.criterion):
            return FunctionScorer(counter, self.criterion, unit)
        scorer = CountScorer(counter, self.criterion, self.ess, unit, fractional)
        return LinearScorer(scorer) if counter.is_linear else scorer

    def needs_em(self, counter: Counter) -> bool:
        """Whether scores come from expected statistics. A missing number cannot be a state."""
        return counter.is_incomplete if self.missing == "em" else counter.lacks_numbers

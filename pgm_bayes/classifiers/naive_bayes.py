"""Naive Bayes: a star."""

from dataclasses import dataclass

from pgm_bayes.classifiers.contract.classifier import (
    BayesClassifier,
    changed_hooks,
)
from pgm_bayes.classifiers.contract.training_data import (
    GraphPlan,
    Graphs,
    NumberedGraphs,
    TrainingData,
)
from pgm_bayes.learning.tables.structure import Structure
from pgm_bayes.structures.stars import star_parents


@dataclass(kw_only=True, repr=False, eq=False)
class NaiveBayes(BayesClassifier):
    """Naive Bayes: the attributes are independent given the class.

    Parameters
    ----------
    numeric : {"auto", "gaussian", "bins", "linear", "multinomial"}, default "auto"
        "auto" keeps a Gaussian for a column that it fits, and else cuts bins; see `schema_`.
        "gaussian" is the textbook's model, whatever the column. "multinomial" takes the numbers
        for counts of words, as "auto" does in a sparse matrix with no negative cell.
    **options
        Those of `BayesClassifier`, by keyword.

    Examples
    --------
    >>> data = pb.examples.watermelon()
    >>> model = pb.NaiveBayes().fit(data.drop(columns="好瓜"), data["好瓜"])
    >>> model.predict(data.head(1)).tolist()
    ['是']
    """

    numeric: str = "auto"

    def plan_graphs(self) -> GraphPlan:
        return GraphPlan(
            is_star=type(self).choose_graphs is NaiveBayes.choose_graphs,
            is_plain_star=not changed_hooks(type(self), NaiveBayes),
        )

    def choose_graphs(self, data: TrainingData) -> Graphs:
        """The star."""
        star = Structure(star_parents(len(data.counter.columns)), target=0)
        return NumberedGraphs.of(data, [star])

"""Naive Bayes: a star."""

from dataclasses import dataclass

from pgm_bayes.classifiers.contract.classifier import (
    BayesClassifier,
)
from pgm_bayes.classifiers.contract.training_data import (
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
    numeric : {"gaussian", "bins", "linear"}, default "gaussian"
    **options
        Those of `BayesClassifier`, by keyword.

    Examples
    --------
    >>> data = pb.examples.watermelon()
    >>> model = pb.NaiveBayes().fit(data.drop(columns="好瓜"), data["好瓜"])
    >>> model.predict(data.head(1)).tolist()
    ['是']
    """

    numeric: str = "gaussian"

    def choose_graphs(self, data: TrainingData) -> Graphs:
        """The star."""
        star = Structure(star_parents(len(data.counter.columns)), target=0)
        return NumberedGraphs.of(data, [star])

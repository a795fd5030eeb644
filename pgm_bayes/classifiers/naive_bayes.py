"""Naive Bayes: a star."""

from dataclasses import dataclass

from pgm_bayes.classifiers.contract.classifier import BayesClassifier
from pgm_bayes.counting.counter import Counter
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

    def _choose_dags(self, counter: Counter) -> list[Structure]:
        return [Structure(star_parents(len(counter.columns)), target=0)]

"""Mutual information between columns."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from pgm_bayes.data.cells.labels import label_index
from pgm_bayes.errors import PgmBayesError, check_choice
from pgm_bayes.learning.reading import PAIRS, Reading
from pgm_bayes.learning.scoring.options import Scoring
from pgm_bayes.structures.record import Bins, LearningRecord


def mutual_information(
    data: Any,
    given: Hashable | None = None,
    *,
    missing: str = "state",
    numeric: str = "bins",
    bins: Bins | None = None,
    categorical: Any = None,
    continuous: Any = None,
    ignore: Any = None,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Compute the mutual information of every pair of columns, in nats.

    Parameters
    ----------
    data : pandas or Dask DataFrame
    given : hashable, optional
        A class to condition on.
    missing : {"state", "drop"}
    numeric, bins, categorical, continuous, ignore, n_jobs
        As in `learn_structure`.

    Returns
    -------
    pandas.DataFrame
        Symmetric, with each column's entropy on the diagonal. That of a continuous column is
        differential, so it may be negative.

    Examples
    --------
    >>> table = pb.mutual_information(pb.examples.watermelon(), given="好瓜")
    >>> round(float(table.loc["根蒂", "脐部"]), 6)
    0.597535
    """
    check_choice("missing", missing, ("state", "drop"))
    asked = LearningRecord(numeric, bins, categorical, target=given, continuous=continuous)
    rows = Reading(data, PAIRS, asked).all_columns(ignore)
    scoring = Scoring("loglik", missing=missing)
    counter = scoring.counter(rows, n_jobs)
    if counter.lacks_numbers:
        raise PgmBayesError(
            "A missing number cannot be a state. Use missing='drop', or numeric='bins'."
        )
    base = () if given is None else (rows.position[given],)
    nodes = [node for node in range(len(rows.columns)) if node not in base]
    if not nodes:
        raise PgmBayesError("The table has no column but the class.")
    families = [(*base, node) for node in nodes]
    scores = scoring.scorer(counter).neighbour_scores(families)[:, nodes] / counter.total
    gains = scores - scores.diagonal()[:, None]
    # A discrete node has no continuous parent, so such a pair is scored the other way round.
    gains = np.where(np.isfinite(gains), gains, gains.T)
    values = np.maximum((gains + gains.T) / 2, 0) - np.diag(scores.diagonal())
    names = label_index(rows.columns[node].name for node in nodes)
    return pd.DataFrame(values + 0.0, names, names)

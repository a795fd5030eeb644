"""Mutual information between columns."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from pgm_bayes.data.cells import label_index
from pgm_bayes.data.schema_learning import SchemaOptions
from pgm_bayes.data.table import as_table
from pgm_bayes.errors import PgmBayesError, check_choice
from pgm_bayes.learning.scoring.criteria import CountScorer
from pgm_bayes.learning.scoring.options import Scoring


def mutual_information(
    data: Any,
    given: Hashable | None = None,
    *,
    missing: str = "state",
    categorical: Any = None,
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
    categorical, ignore, n_jobs
        As in `learn_structure`.

    Returns
    -------
    pandas.DataFrame
        Symmetric, with each column's entropy on the diagonal.

    Examples
    --------
    >>> table = pb.mutual_information(pb.examples.watermelon(), given="好瓜")
    >>> round(float(table.loc["根蒂", "脐部"]), 6)
    0.597535
    """
    check_choice("missing", missing, ("state", "drop"))
    _, rows = as_table(data).read(SchemaOptions(given, categorical=categorical, ignore=ignore))
    counter = Scoring(missing=missing).counter(rows, n_jobs)
    base = () if given is None else (rows.position[given],)
    nodes = [at for at in range(len(rows.columns)) if at not in base]
    if not nodes:
        raise PgmBayesError("The table has no column but the class.")
    families = [(*base, at) for at in nodes]
    scores = CountScorer(counter, "loglik").neighbour_scores(families)[:, nodes] / counter.total
    values = scores - scores.diagonal()[:, None] - np.diag(scores.diagonal())
    names = label_index(rows.columns[at].name for at in nodes)
    return pd.DataFrame(np.maximum((values + values.T) / 2, 0), names, names)

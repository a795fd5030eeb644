"""The random forest that classifiers here are measured against."""

from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder


def forest(random_state: int = 0, n_jobs: int = -1) -> Pipeline:
    """100 trees on a DataFrame: labels are one-hot, numbers go in as they are, and dates are dropped."""
    labels = make_column_selector(dtype_exclude=["number", "datetime", "datetimetz", "timedelta"])  # type: ignore[arg-type]
    encode = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False, max_categories=256), labels),
        ("passthrough", make_column_selector(dtype_include="number", dtype_exclude="timedelta")),
    )
    trees = RandomForestClassifier(100, random_state=random_state, n_jobs=n_jobs)
    return make_pipeline(encode, trees)

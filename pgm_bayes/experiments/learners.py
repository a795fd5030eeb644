"""Structure learners, as the comparisons take them: a method by name, or a function."""

import inspect
from collections.abc import Callable, Hashable, Mapping
from typing import Any, TypeAlias

import networkx as nx
import pandas as pd

from pgm_bayes.errors import PgmBayesError, check_known, shown
from pgm_bayes.learning.search.chow_liu import chow_liu
from pgm_bayes.learning.search.learn_structure import hill_climb, learn_structure
from pgm_bayes.learning.search.methods import METHODS

Learner: TypeAlias = str | Callable[..., nx.DiGraph]
TREE = "chow_liu"
_ASKED_BY_A_SEARCH = (
    *("names", "rows", "local_score", "counts", "states", "sample_weight"),
    *("target", "attributes", "discrete", "continuous"),
)


def is_learner(model: object) -> bool:
    """Whether a model learns a graph, and is not one. networkx's views of arcs can be called too."""
    is_graph = hasattr(model, "edges") or isinstance(model, nx.reportviews.OutEdgeView)
    return isinstance(model, str) or (callable(model) and not is_graph)


def is_own_search(learner: Learner) -> bool:
    """Whether a learner is one of our searches, which score numbers additively by default."""
    if isinstance(learner, str):
        return learner != TREE
    return getattr(learner, "func", learner) in (learn_structure, hill_climb)


def check_learner(name: Hashable, model: object) -> None:
    """Refuse what is no learner before any work is done."""
    if not is_learner(model):
        raise PgmBayesError(f"The model {shown(name)} must be a method's name or a function.")
    if isinstance(model, str):
        check_known("method", [model], [*METHODS, "pc", TREE])


def named_learners(models: Any, options: Mapping[str, Any]) -> dict[Hashable, Learner]:
    """Learners by name. In a list, a function is named by its own name."""
    if not isinstance(models, Mapping):
        learners = list(models) if isinstance(models, list | tuple) else [models]
        names = [getattr(learner, "__name__", str(learner)) for learner in learners]
        if len(set(names)) < len(names):
            raise PgmBayesError("Two of the models have one name. Pass a dict to name them.")
        models = dict(zip(names, learners))
    if not models:
        raise PgmBayesError("There is no model to compare.")
    for name, model in models.items():
        check_learner(name, model)
    known = list(inspect.signature(learn_structure).parameters)[2:]
    check_known("option", options, known, " of learn_structure")
    return dict(models)


def learned_graph(learner: Learner, rows: pd.DataFrame, options: Mapping[str, Any]) -> nx.DiGraph:
    """Run a learner. A function of a DataFrame gets those of the options that it accepts."""
    if learner == TREE:
        learner = chow_liu
    if learner is chow_liu and options.get("numeric") == "additive":  # A tree has no such score.
        options = {**options, "numeric": "bins"}
    if isinstance(learner, str):
        return learn_structure(rows, learner, **options)
    accepted = {name: value for name, value in options.items() if _accepts(learner, name)}
    try:
        graph = learner(rows, **accepted)
    except AttributeError as error:
        # Nothing else tells a search function from a function of a DataFrame, and both are learners.
        if error.obj is not rows or error.name not in _ASKED_BY_A_SEARCH:
            raise
        return learn_structure(rows, learner, **options)
    if "intervened" in options and "intervened" not in accepted:
        raise PgmBayesError("The function takes no intervened=.")
    return graph


def _accepts(function: Callable[..., nx.DiGraph], keyword: str) -> bool:
    if keyword in getattr(function, "keywords", ()):  # What a `partial` has fixed stays so.
        return False
    parameters = inspect.signature(function).parameters
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    return takes_any or keyword in parameters

"""Classifiers as JSON values. Loading never imports a user's code."""

from typing import Any

import pgm_bayes
from pgm_bayes.classifiers.contract.classifier import BayesClassifier
from pgm_bayes.classifiers.contract.predicting import set_state, state_of
from pgm_bayes.errors import warn
from pgm_bayes.io.labels import label_to_json
from pgm_bayes.io.saved.fitted_state import CLASSIFIERS, USERS_OWN, SavedClassifier
from pgm_bayes.io.saved.networks import (
    ColumnNumbers,
    network_to_json,
)
from pgm_bayes.io.saved.pools import stacking_to_json
from pgm_bayes.io.saved.values import (
    array_to_json,
    value_to_json,
)
from pgm_bayes.learning.scoring.options import Scoring


def classifier_to_json(model: BayesClassifier, numbers: ColumnNumbers) -> dict[str, Any]:
    """A fitted classifier. A user's own is saved with the settings that all classifiers share."""
    kind = _kind_of(model)
    state = state_of(model)
    mixture = state.mixture
    factors = mixture.class_factors
    names = getattr(pgm_bayes, kind)().get_params(deep=False)
    return {
        "kind": kind,
        "settings": {name: _setting_to_json(model, name) for name in names},
        "classes": [label_to_json(label) for label in state.classes.tolist()],
        "inputs": [label_to_json(name) for name in state.inputs],
        "named": state.named,
        "schema": [numbers.number(column) for column in state.schema.values()],
        "networks": [network_to_json(network, numbers) for network in mixture.networks],
        "gates": mixture.gates and [gate.tolist() for gate in mixture.gates],
        "fallback": mixture.fallback and network_to_json(mixture.fallback, numbers),
        "pooling": mixture.pooling and mixture.pooling._asdict(),
        "tallies": mixture.tallies and [array_to_json(tally) for tally in mixture.tallies],
        **({"stacking": stacking_to_json(mixture.stacking)} if mixture.stacking else {}),
        **({} if factors is None else {"class_factors": factors.tolist()}),
        **({"weight_total": list(mixture.given)} if mixture.given else {}),
        **(
            {"cross_products": list(map(array_to_json, mixture.cross_products))}
            if mixture.cross_products
            else {}
        ),
    }


def _kind_of(model: BayesClassifier) -> str:
    """The class of ours that chooses graphs as this model does, if there is one."""
    for name in CLASSIFIERS:
        ours = getattr(pgm_bayes, name)
        hooks = ("choose_graphs", "_choose_dags")
        if isinstance(model, ours) and all(
            getattr(type(model), hook) is getattr(ours, hook) for hook in hooks
        ):
            return name
    return USERS_OWN


def _setting_to_json(model: BayesClassifier, name: str) -> Any:
    value = getattr(model, name)
    if name == "criterion" and callable(value):
        warn("No file holds a function. To fit the loaded model again, set its criterion first.")
        return Scoring(value).name
    return value_to_json(value)


def classifier_of(saved: SavedClassifier) -> BayesClassifier:
    """The scikit-learn estimator that was saved."""
    model: BayesClassifier = getattr(pgm_bayes, saved.kind)(**saved.settings)
    model._check_parameters()
    set_state(model, saved.state)
    return model

"""A network or a classifier as one HTML page, which loads nothing and needs no Python."""

import base64
import hashlib
from typing import Any

from pgm_bayes.classifiers.contract.classifier import BayesClassifier, state_of
from pgm_bayes.errors import PgmBayesError, TooLargeError
from pgm_bayes.explorer import geometry
from pgm_bayes.explorer.page_model import classifier_data, networks_data, variable
from pgm_bayes.explorer.scene import place
from pgm_bayes.explorer.scripts import bundle
from pgm_bayes.model.mixture import networks_in
from pgm_bayes.model.network import Network
from pgm_bayes.model.word_network import require_no_words
from pgm_bayes.plotting import mixtures, views
from pgm_bayes.plotting.fonts import printable
from pgm_bayes.plotting.layout import Space
from pgm_bayes.plotting.scene import Scene
from pgm_bayes.runtime.html import render_template

MOST_VARIABLES = 2000
_SPACE = Space(900.0, 620.0)


def page_html(source: Any) -> str:
    """The page of a network or a fitted classifier."""
    if not isinstance(source, Network | BayesClassifier):
        raise PgmBayesError(
            "An .html file holds a network, a fitted classifier or a comparison. "
            "A graph has no probabilities: use fit_network first."
        )
    require_no_words(networks_in(source)[0], "A saved page")
    script = bundle("page.js")
    return render_template(
        "explorer/static/page.html.jinja",
        model=page_data(source),
        script=script,
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def page_data(source: Network | BayesClassifier) -> dict[str, Any]:
    """The tables, the elimination orders and the picture. It holds no counts and no rows."""
    if isinstance(source, Network):
        columns, networks, classifier = list(source.columns), [source], None
        title = f"A Bayesian network of {len(columns):,} nodes"
    else:
        model = state_of(source)
        networks = [*model.mixture.networks, *model.mixture.pool.spare_networks]
        columns, classifier = list(model.schema.used), classifier_data(model)
        classifier["labels"] = list(map(printable, model.classes.tolist()))
        title = f"{type(source).__name__}: predicting {printable(model.target)}"
    if len(columns) > MOST_VARIABLES:
        raise TooLargeError(
            f"A page takes at most {MOST_VARIABLES:,} variables, and this model has {len(columns):,}."
        )
    tables = networks_data(networks, columns)
    is_single = len(networks) == 1
    scene = _with_bars(networks[0]) if is_single else _summary(source)
    own = dict(networks[0].schema) if is_single else {}
    if not isinstance(source, Network):
        views.mark_exponents(scene, state_of(source).mixture.exponents)
    place(scene, own, _SPACE)
    number = {column.name: at for at, column in enumerate(columns)}
    variables = [variable(own.get(column.name, column)) for column in columns]
    for network in networks:  # A number that the members cut may have a state for its blanks.
        for column in network.columns:
            variables[number[column.name]]["hasMissingState"] |= column.missing_state
    return {
        "title": title,
        "variables": variables,
        "networks": tables,
        "classifier": classifier,
        # The one variable that has a posterior, if the tables were trained for it.
        "trainedFor": networks[0].target if networks[0].training == "discriminative" else None,
        "picture": {
            "boxes": geometry.boxes(scene, own),
            "curves": geometry.curves(scene),
            "arcs": [arc.style for arc in scene.arcs],
            "nodes": [
                {
                    "style": node.style,
                    "variable": number.get(name),
                    "labels": [scene.shortened(printable(state)) for state in own[name].states]
                    if is_single
                    else None,
                }
                for name, node in scene.nodes.items()
            ],
            "key": [meaning for _, _, meaning in scene.key if meaning != "class"],
        },
    }


def _with_bars(network: Network) -> Scene:
    scene = views.structure(network.graph)
    schema = network.schema
    for name, marginal in views.posteriors_to_show(network, None).items():
        views.fill(scene.nodes[name], marginal, schema[name], False, views.likeliest(marginal))
    if network.training == "discriminative":
        scene.key.append(views.TRAINED_KEY)
    return scene


def _summary(model: Any) -> Scene:
    """A mixture has no one posterior for an attribute, so its picture has no bars."""
    if model.networks_[0].super_parent is None:
        return mixtures.summary(mixtures.member_frequencies(model))
    return mixtures.super_parent_summary(model.target_, model.networks_[0].nodes[1:])

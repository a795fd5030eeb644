"""What other programs can hold of a model, with an error or a warning for the rest."""

from typing import Any

from pgm_bayes.errors import PgmBayesError, listed, warn
from pgm_bayes.model.abilities import SAVING, check_abilities
from pgm_bayes.model.mixture import networks_in
from pgm_bayes.model.network import Network, require_joint
from pgm_bayes.model.word_network import require_no_words


def networks_of(model: Any) -> list[Network]:
    """The networks of a network or a fitted classifier."""
    if not isinstance((networks := networks_in(model))[0], Network):
        raise PgmBayesError(
            f"Expected a Network or a fitted classifier, not a {type(model).__name__}."
        )
    return networks


def plain_network(model: Any, destination: str) -> Network:
    """The model as one discrete network. What would be lost is an error or a warning."""
    network, *others = networks_of(model)
    if others:
        raise PgmBayesError(
            f"{destination} takes one network, not a mixture. Pass one of its networks_."
        )
    require_no_words(network, destination)
    mixture = getattr(model, "mixture_", None)
    if mixture is not None:
        check_abilities([mixture.pool.choice], {SAVING: destination})
    require_joint(network, f"go to {destination}, where it would pass for a joint distribution")
    if network.core.continuous:
        names = listed(network.columns[at].name for at in network.core.continuous)
        kind = "linear-Gaussian nodes" if network.core.is_linear else "Gaussian leaves"
        raise PgmBayesError(
            f"{destination} cannot hold the {kind} {names}. "
            "Fit with numeric='bins', or save the model as .json."
        )
    losses = []
    if binned := listed(column.name for column in network.columns if column.kind == "bins"):
        losses.append(f"the bins of {binned} become plain states, which take no raw numbers")
    if stated := [column.name for column in network.columns if column.missing_state]:
        losses.append(f"'missing' becomes a plain state of {listed(stated)}")
    if getattr(model, "costs", None) is not None:
        losses.append("the costs are left out")
    if mixture is not None and mixture.class_factors is not None:
        losses.append("the class prior is left out, since the class has parents")
    if mixture is not None and mixture.exponents is not None:
        losses.append("the attributes' weights are left out")
    if losses:
        warn(f"In {destination}, {'; '.join(losses)}.")
    return network

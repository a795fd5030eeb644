"""What a classifier's graphs, tables and pool can do, and the refusals that follow from that."""

from collections.abc import Collection, Iterable, Mapping
from typing import Literal, NamedTuple

from pgm_bayes.data.tables.frames import needs_memory
from pgm_bayes.errors import PgmBayesError, check_known

Role = Literal["graphs", "tables", "pool"]

STREAMING = "streaming"  # Learns from rows that are not in memory.
CONTINUING = "continuing"  # Goes on under `partial_fit`, from kept counts and a new chunk.
ANY_QUESTION = "any question"  # The networks are joint distributions, and not only classifiers.
MIXTURES = "mixtures"
LINEAR_NODES = "linear nodes"
HIDDEN_NODES = "hidden nodes"
EM = "em"
SAVING = "saving"  # A file or a page can hold it.


class _Ability(NamedTuple):
    roles: tuple[Role, ...]  # The choices that must all have it.
    refusal: str  # `choice` lacks the ability, and `asker` needs it.


_ABILITIES = {
    STREAMING: _Ability(("graphs", "tables", "pool"), str(needs_memory("{choice}"))),
    CONTINUING: _Ability(
        ("graphs", "tables", "pool"),
        "What {choice} learns does not follow from counts that can be added, so {asker} cannot "
        "go on from it. Fit on all the rows at once.",
    ),
    ANY_QUESTION: _Ability(("tables",), "{choice} answers only questions about the class."),
    MIXTURES: _Ability(
        ("tables",),
        "{choice} fits one network, and {asker} is a mixture. "
        "Use it with TAN or KDB, or use AutoClassifier.",
    ),
    LINEAR_NODES: _Ability(
        ("tables",),
        "{choice} fits tables over bins, so it cannot take {asker}. "
        "AutoClassifier pools both kinds of network.",
    ),
    HIDDEN_NODES: _Ability(("tables",), "{choice} cannot fit the hidden nodes of {asker}."),
    EM: _Ability(
        ("tables",), "{choice} has no EM, so it cannot take {asker}. Use 'available' or 'state'."
    ),
    SAVING: _Ability(
        ("pool",),
        "{asker} holds no code, so it cannot hold the pool {choice}. "
        "Pickle the model, or save each of its networks_.",
    ),
}


class Choice(NamedTuple):
    """One of a classifier's three choices, as it declares itself."""

    role: Role
    name: str  # As the user asked for it, such as "training='discriminative'".
    abilities: Collection[str]
    unused_options: Collection[str] = ()  # Those of the classifier that it would ignore.


def check_abilities(
    choices: Iterable[Choice], needs: Mapping[str, str], options: Collection[str] = ()
) -> None:
    """Refuse what one of some choices cannot do, or an option that it would ignore.

    `needs` says who asks for each ability, and `options` are those that the user has set.
    """
    for choice in choices:
        check_known("ability", choice.abilities, _ABILITIES, f", declared by {choice.name}")
        for option in choice.unused_options:
            if option in options:
                raise PgmBayesError(f"{choice.name} takes no {option}=, and would ignore it.")
        for needed, asker in needs.items():
            roles, refusal = _ABILITIES[needed]
            if choice.role in roles and needed not in choice.abilities:
                raise PgmBayesError(refusal.format(choice=choice.name, asker=asker))

"""Evidence and interventions, as they are typed."""

from collections.abc import Hashable
from typing import Any

import pgm_bayes as pb
from pgm_bayes.cli.options import named, number


def evidence(texts: list[str] | None, schema: "pb.Schema") -> dict[Hashable, Any]:
    """Evidence from NODE=VALUE texts. Either side may itself hold an equals sign."""
    given: dict[Hashable, Any] = {}
    nodes = set(map(str, schema))
    for text in texts or ():
        cuts = [at for at, char in enumerate(text) if char == "="]
        if not cuts:
            raise pb.PgmBayesError(f"Evidence is written NODE=VALUE, unlike {text!r}.")
        cut = next((at for at in cuts if text[:at] in nodes), cuts[0])
        column = schema[named("node", text[:cut], schema)]
        if column.name in given:
            raise pb.PgmBayesError(
                f"{column.name!r} is given twice. For either of two states, write A=x,y."
            )
        given[column.name] = _value(text[cut + 1 :], column)
    return given


def interventions(texts: list[str] | None, schema: "pb.Schema") -> dict[Hashable, Any]:
    """What `do` takes, from NODE=VALUE texts. Here x:0.4,y:0.6 is a distribution."""
    return {
        node: dict(zip(value.states or (), value.values))
        if isinstance(value, pb.Likelihood)
        else value
        for node, value in evidence(texts, schema).items()
    }


def _value(text: str, column: Any) -> Any:
    """A state or a number; a set, as x,y; a likelihood, as x:0.8,y:0.2; or an interval, as 40..60."""
    from pgm_bayes.model.evidence.typed_intervals import typed_interval

    if column.kind == "words":
        return text
    if (interval := typed_interval(column, text)) is not None:
        return interval
    state = column.label_for(text)
    if column.discrete and column.code(state) is not None:
        return state
    if not column.discrete:
        return state
    parts = [part.strip() for part in text.split(",")]
    if all(":" in part and column.code(column.label_for(part)) is None for part in parts):
        pairs = (part.rpartition(":") for part in parts)
        return pb.Likelihood(
            {column.label_for(name): number(value, "A likelihood") for name, _, value in pairs}
        )
    return set(map(column.label_for, parts)) if len(parts) > 1 else state

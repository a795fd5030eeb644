"""Why findings are impossible together, and which of them is to blame."""

import math
import warnings
from collections.abc import Collection, Hashable, Mapping
from typing import Any, NamedTuple

from pgm_bayes.errors import ImpossibleEvidenceError, PgmBayesWarning
from pgm_bayes.explorer.rules import RefusedChangeError
from pgm_bayes.explorer.typed import finding_phrase
from pgm_bayes.model.network import Network
from pgm_bayes.model.questions.exact import log_probability


class _ContradictionError(RefusedChangeError, ImpossibleEvidenceError):
    pass


class _Finding(NamedTuple):
    node: Hashable
    value: Any
    is_done: bool


def contradiction(
    network: Network,
    seen: Mapping[Hashable, Any],
    done: Mapping[Hashable, Any],
    new_nodes: Collection[Hashable],
) -> RefusedChangeError:
    """Name findings that are impossible together, none of which could be spared.

    The finding on one of the `new_nodes` is blamed. With none, the change was to something else.
    """
    findings = [_Finding(node, value, False) for node, value in seen.items()]
    findings += [_Finding(node, value, True) for node, value in done.items()]
    findings.sort(key=lambda finding: finding.node in new_nodes)
    for spared in list(findings):
        rest = [finding for finding in findings if finding is not spared]
        if _is_impossible(network, rest):
            findings = rest
    phrases = {
        node: finding_phrase(network.schema[node], value, is_done)
        for node, value, is_done in findings
    }
    newest = findings[-1]
    # An intervention is never impossible. It can only make what is seen so.
    impossible = [finding.node for finding in findings if not finding.is_done][-1]
    cause = "That"
    if newest.is_done and newest.node in new_nodes:
        cause = phrases.pop(newest.node)
    effect = phrases.pop(impossible)
    given = f" given {', '.join(phrases.values())}" if phrases else ""
    if impossible in new_nodes and cause == "That":
        problem = f"{effect} is impossible{given}"
    else:
        problem = f"{cause} would make {effect} impossible{given}"
    nodes = [finding.node for finding in findings]
    return _ContradictionError(f"{problem}, so nothing was changed.", nodes)


def _is_impossible(network: Network, findings: list[_Finding]) -> bool:
    seen = {node: value for node, value, is_done in findings if not is_done}
    done = {node: value for node, value, is_done in findings if is_done}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", PgmBayesWarning)  # Of open directions.
        changed = network.do(done) if done else network
    return log_probability(changed.core, seen) == -math.inf

"""From the texts of `--bins` to the value of `bins=`."""

import re
from collections.abc import Hashable, Iterable
from typing import Any

from pgm_bayes.errors import PgmBayesError, not_found


def parsed_bins(texts: list[str] | None, columns: Iterable[Hashable]) -> Any:
    """One rule for all numeric columns, or a rule for each column that is named."""
    if not texts:
        return None
    if len(texts) == 1 and "=" not in texts[0]:
        return _rule(texts[0])
    known = {str(name): name for name in columns}
    rules = {}
    for text in texts:
        name, equals, rule = text.rpartition("=")
        if not equals:
            raise PgmBayesError(
                f"--bins {text} covers every numeric column, so it must stand alone. "
                "For several rules, write each as COLUMN=RULE."
            )
        if name not in known:
            raise not_found("column", name, known.values(), ", named in bins=")
        if known[name] in rules:
            raise PgmBayesError(f"--bins names {name!r} twice.")
        rules[known[name]] = _rule(rule)
    return rules


def _rule(text: str) -> int | str | list[float | str]:
    """A whole number alone is a count. Anything else is cuts, so one cut at 2 is 2.0."""
    if text.strip().lower() in ("auto", "mdl"):
        return text.strip().lower()
    if re.fullmatch(r"\s*[0-9]{1,18}\s*", text):
        return int(text)
    cuts = [_cut(part.strip()) for part in text.split(",") if part.strip()]
    if not cuts:
        raise PgmBayesError("--bins takes a number of bins, as 4, or the cuts, as 0.5,2.")
    return cuts


def _cut(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:  # A date or an amount, which its column will read.
        return text

"""A cursor over the tokens of a BIF, NET or Netica file."""

import itertools
import re

from pgm_bayes.errors import PgmBayesError, shown


class Tokens:
    """Tokens are the first group of `pattern`; a match without one is a comment.

    Lines are worked out only for an error, which keeps reading fast.
    """

    def __init__(self, text: str, pattern: re.Pattern[str]) -> None:
        self.text = text if "\n" in text else text.replace("\r", "\n")
        self.pattern = pattern
        self.items: list[str] = list(filter(None, pattern.findall(self.text)))
        self.place = 0

    def line(self, place: int) -> int:
        """The line of the token at this position, or of the end of the file."""
        starts = (match.start() for match in self.pattern.finditer(self.text) if match[1])
        start = next(itertools.islice(starts, max(place, 0), None), len(self.text.rstrip()))
        return self.text.count("\n", 0, start) + 1

    def error(self, message: str, place: int | None = None) -> PgmBayesError:
        """An error at a token; by default, the last one taken."""
        line = self.line(self.place - 1 if place is None else place)
        return PgmBayesError(f"Line {line}: {message}")

    def peek(self) -> str:
        """The next token, or nothing at the end."""
        return self.items[self.place] if self.place < len(self.items) else ""

    def take(self) -> str:
        """The next token, which must be there."""
        if self.place >= len(self.items):
            raise self.error("The file ends too soon.", self.place)
        self.place += 1
        return self.items[self.place - 1]

    def expect(self, token: str) -> None:
        """Take a token that can be only this."""
        if (taken := self.take()) != token:
            raise self.error(f"Expected {shown(token)}, but found {shown(taken)}.")

    def until(self, closer: str) -> list[str]:
        """The tokens before the next `closer`, which is taken too."""
        try:
            end = self.items.index(closer, self.place)
        except ValueError:
            message = f"The file ends where {shown(closer)} should come."
            raise self.error(message, len(self.items)) from None
        taken = self.items[self.place : end]
        self.place = end + 1
        return taken


def unquoted(token: str) -> str:
    """A name without its quotes."""
    return re.sub(r'\\(["\\])', r"\1", token[1:-1]) if len(token) > 1 and token[0] == '"' else token

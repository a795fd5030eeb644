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
        self.at = 0

    def line(self, at: int) -> int:
        """The line of the token at this position, or of the end of the file."""
        starts = (match.start() for match in self.pattern.finditer(self.text) if match[1])
        start = next(itertools.islice(starts, max(at, 0), None), len(self.text.rstrip()))
        return self.text.count("\n", 0, start) + 1

    def error(self, message: str, at: int | None = None) -> PgmBayesError:
        """An error at a token; by default, the last one taken."""
        return PgmBayesError(f"Line {self.line(self.at - 1 if at is None else at)}: {message}")

    def peek(self) -> str:
        """The next token, or nothing at the end."""
        return self.items[self.at] if self.at < len(self.items) else ""

    def take(self) -> str:
        """The next token, which must be there."""
        if self.at >= len(self.items):
            raise self.error("The file ends too soon.", self.at)
        self.at += 1
        return self.items[self.at - 1]

    def expect(self, token: str) -> None:
        """Take a token that can be only this."""
        if (found := self.take()) != token:
            raise self.error(f"Expected {shown(token)}, but found {shown(found)}.")

    def until(self, closer: str) -> list[str]:
        """The tokens before the next `closer`, which is taken too."""
        try:
            end = self.items.index(closer, self.at)
        except ValueError:
            message = f"The file ends where {shown(closer)} should come."
            raise self.error(message, len(self.items)) from None
        found = self.items[self.at : end]
        self.at = end + 1
        return found


def unquoted(token: str) -> str:
    """A name without its quotes."""
    return re.sub(r'\\(["\\])', r"\1", token[1:-1]) if len(token) > 1 and token[0] == '"' else token

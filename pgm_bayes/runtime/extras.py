"""Optional dependencies."""

import importlib
from types import ModuleType

from pgm_bayes.errors import PgmBayesError


class MissingExtraError(PgmBayesError, ImportError):
    """A feature needs a package that is not installed."""


def optional(module: str, extra: str) -> ModuleType:
    """Import a module, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"This needs {error.name}, from the '{extra}' extra. "
            f'With pgm_bayes installed, run: pip install "pgm_bayes[{extra}]"'
        ) from error

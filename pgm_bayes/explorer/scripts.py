"""The files of `static/`, as text that needs no other file."""

import re
from importlib import resources

_IMPORT = re.compile(r'^import \{[^}]*\} from "\./([\w.]+)";\n', re.MULTILINE)


def static_text(name: str) -> str:
    """One file."""
    return resources.files(__package__).joinpath("static", name).read_text("utf-8")


def bundle(entry: str) -> str:
    """A script, after all that it imports. They share one scope, so no two may define one name."""
    texts: dict[str, str] = {}

    def include(name: str) -> None:
        if name not in texts:
            text = static_text(name)
            for imported in _IMPORT.findall(text):
                include(imported)
            texts[name] = _IMPORT.sub("", text)

    include(entry)
    return "\n".join(texts.values())

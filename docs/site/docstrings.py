"""Prepare the docstrings for mkdocstrings."""

import re

import griffe

CHOICES = re.compile(r"(?<= : )\{(.*?)\}")


class PublicInterface(griffe.Extension):
    def on_class(self, *, cls, **_):
        """Keep the methods that have an example. A class's own docstring lists its attributes."""
        for name, member in list(cls.members.items()):
            is_described = not member.is_alias and member.docstring and name != "__init__"
            if is_described and ">>>" not in member.docstring.value:
                cls.del_member(name)
        # A class that describes no parameters, such as Network, is made only by the package.
        if (
            "__init__" in cls.members
            and cls.docstring
            and "Parameters\n" not in cls.docstring.value
        ):
            cls.del_member("__init__")

    def on_instance(self, *, obj, **_):
        """Write {"a", "b"} as "a" | "b", or griffe would call the first choice the default."""
        if obj.docstring:
            obj.docstring.value = CHOICES.sub(
                lambda choices: choices[1].replace(", ", " | "), obj.docstring.value
            )

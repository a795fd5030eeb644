"""Write reference.md from the docstrings."""

import inspect
import itertools
import re
from pathlib import Path

import pgm_bayes as pb

TOPICS = {
    "classifiers": "Classifiers",
    "data": "Classifiers",
    "model": "Networks",
    "learning": "Learning",
    "structures": "Graphs",
    "causal": "Effects",
    "io": "Files",
    "save_load": "Files",
    "interop": "Files",
    "plotting": "Pictures",
    "explorer": "Pictures",
    "experiments": "Experiments",
    "examples": "Examples",
    "errors": "Errors",
}
OPENING = """# Reference

This is the public interface, which later releases keep; any other name or attribute is internal. The page
is made from the docstrings by `make docs`. Examples take `pb`, `np`, `pd` and `nx` as imported.
"""


def signature(thing):
    found = inspect.signature(thing)
    parameters = [
        p.replace(annotation=p.empty) for p in found.parameters.values() if p.name != "self"
    ]
    if inspect.isclass(thing) and thing is not pb.BayesClassifier:
        shared = inspect.signature(pb.BayesClassifier).parameters
        parameters = [
            p for p in parameters if p.name not in shared or p.default != shared[p.name].default
        ]
        parameters.append(inspect.Parameter("options", inspect.Parameter.VAR_KEYWORD))
    return str(inspect.Signature(parameters))


def markdown(docstring):
    """Numpydoc's sections as Markdown."""
    summary, *sections = re.split(r"\n\n(\w[\w ]*)\n-{3,}\n", docstring.replace("``", "`"))
    blocks = [summary]
    for title, body in zip(sections[::2], sections[1::2]):
        if title == "Examples":
            blocks.append(f"```pycon\n{body}\n```")
        elif title == "References":
            blocks.append(body)
        else:
            entries = [
                re.match(r"(.*?)(?: : (.*))?(?:\n|$)((?s:.*))", entry)
                for entry in re.split(r"\n(?=\S)", body)
            ]
            lines = [
                f"- `{name}`{f' ({kind})' * bool(kind)}{': ' * bool(text)}{' '.join(text.split())}"
                for name, kind, text in (entry.groups() for entry in entries)
            ]
            blocks.append("\n".join([f"{title}:\n", *lines]))
    return "\n\n".join(blocks)


def entries(name, thing):
    """A name, and for a class, those of its methods that have an example."""
    is_called = inspect.isfunction(thing) or issubclass(thing, pb.BayesClassifier)
    call = f"`pb.{name}{signature(thing)}`\n\n" if is_called else ""
    yield f"### {name}\n\n{call}{markdown(inspect.getdoc(thing))}"
    if not inspect.isclass(thing) or pb.BayesClassifier in thing.__mro__[1:]:
        return
    for key, method in inspect.getmembers(thing, inspect.isroutine):
        if (
            key[0] != "_"
            and str(getattr(method, "__module__", "")).startswith("pgm_bayes")
            and ">>>" in (method.__doc__ or "")
        ):
            yield f"#### {name}.{key}\n\n`{key}{signature(method)}`\n\n{markdown(inspect.getdoc(method))}"


def page():
    things = {name: getattr(pb, name) for name in pb.__all__ if name != "examples"}
    things |= {f"examples.{name}": getattr(pb.examples, name) for name in pb.examples.__all__}
    topic = {name: TOPICS[thing.__module__.split(".")[1]] for name, thing in things.items()}
    groups = {
        title: [name for name in sorted(things) if topic[name] == title]
        for title in TOPICS.values()
    }
    index = "\n".join(
        f"- [{title}](#{title.lower()}): {', '.join(names)}" for title, names in groups.items()
    )
    blocks = [OPENING.rstrip(), index]
    for title, names in groups.items():
        blocks += [
            f"## {title}",
            *itertools.chain(*(entries(name, things[name]) for name in names)),
        ]
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("reference.md").write_text(page(), "utf-8")

"""Make a site of Markdown that is written to be read in the repository.

The files at the root and the notebooks become pages, and each topic of reference.md becomes a page
of docstrings. Links are written as paths in the repository, and are turned into the site's here.
"""

import json
import posixpath
import re
from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).resolve().parents[2]
# Each page from outside docs/, by its path in the repository.
ROOT_PAGES = {
    "README.md": "index.md",
    "CONTRIBUTING.md": "contributing.md",
    "CHANGELOG.md": "changelog.md",
    "LICENSE": "licence.md",
}
# A link whose text is a public name, and whose target is the source file with its docstring.
LINK_TO_SOURCE = re.compile(r"\[`([\w.]+)`\]\([\w./]+\.py\)")
CODE_OR_LINK = re.compile(
    r'```.*?```|(?P<opening>\]\(|src=")(?P<path>[\w./-]+)(?=[#)"])', re.DOTALL
)


def reference_topics():
    """The public names under each heading of reference.md."""
    _, *sections = (ROOT / "docs/reference.md").read_text("utf-8").split("\n## ")
    return {section.partition("\n")[0]: LINK_TO_SOURCE.findall(section) for section in sections}


def topic_page(title):
    return f"reference/{title.lower().replace(' ', '_')}.md"


def notebooks():
    return sorted((ROOT / "docs/notebooks").glob("*.ipynb"))


def notebook_as_markdown(path):
    blocks = []
    for cell in json.loads(path.read_text("utf-8"))["cells"]:
        source = "".join(cell["source"])
        blocks.append(source if cell["cell_type"] == "markdown" else f"```python\n{source}\n```")
    return "\n\n".join(blocks)


def tutorial_as_notebook(page):
    """The text and the code, without the pictures and output that running it gives."""
    page = re.sub(r"```text\n.*?```\n|<img [^>]*>\n", "", page, flags=re.DOTALL)
    page = re.sub(r"\[([^\]]+)\]\(\.\./[^)]*\)", r"\1", page)  # Links would lead nowhere.
    cells = []
    for place, source in enumerate(re.split(r"```python\n(.*?)```\n", page, flags=re.DOTALL)):
        cell = {"cell_type": "markdown", "metadata": {}, "source": source.strip()}
        if place % 2 == 1:
            cell |= {"cell_type": "code", "execution_count": None, "outputs": []}
        if cell["source"]:
            cells.append(cell)
    kernel = {"name": "python3", "display_name": "Python 3"}
    notebook = {"nbformat": 4, "nbformat_minor": 4, "metadata": {"kernelspec": kernel}}
    return json.dumps(notebook | {"cells": cells}, indent=1)


def download_link(name):
    return f'\n\n<a href="{name}.ipynb" download>Download this page as a notebook</a> to run it in Jupyter.'


def on_config(config):
    sections = {title: pages for entry in config.nav for title, pages in entry.items()}
    topics = [topic_page(title) for title in reference_topics()]
    sections["Reference"][0] = {"Python interface": [{"All names": "reference.md"}, *topics]}
    sections["Notebooks"][:] = [f"notebooks/{path.stem}.md" for path in notebooks()]


def on_files(files, config):
    pages = {page: (ROOT / path).read_text("utf-8") for path, page in ROOT_PAGES.items()}
    pages |= {f"notebooks/{path.stem}.md": notebook_as_markdown(path) for path in notebooks()}
    for title, names in reference_topics().items():
        pages[topic_page(title)] = "\n\n".join(
            [f"# {title}", *(f"::: pgm_bayes.{name}" for name in names)]
        )
    for path in (ROOT / "docs/tutorials").glob("*.md"):
        pages[f"tutorials/{path.stem}.ipynb"] = tutorial_as_notebook(path.read_text("utf-8"))
    for page, text in pages.items():
        files.append(File.generated(config, page, content=text))


def on_page_markdown(markdown, page, **_):
    page_path = page.file.src_uri
    source_folder = (
        "" if page_path in ROOT_PAGES.values() else posixpath.dirname(f"docs/{page_path}")
    )

    def link_on_site(match):
        if match["path"] is None:
            return match[0]
        in_repository = posixpath.normpath(posixpath.join(source_folder, match["path"]))
        on_site = ROOT_PAGES.get(in_repository) or posixpath.relpath(in_repository, "docs")
        on_site = re.sub(r"\.ipynb$", ".md", on_site)
        return match["opening"] + posixpath.relpath(on_site, posixpath.dirname(page_path) or ".")

    markdown = LINK_TO_SOURCE.sub(r"[`\1`][pgm_bayes.\1]", markdown)
    markdown = CODE_OR_LINK.sub(link_on_site, markdown)
    if page_path.startswith(("tutorials/", "notebooks/")):
        markdown += download_link(page.file.name)
    return markdown

"""Every example in the manual runs."""

import inspect
import re
import runpy
import shlex
from operator import attrgetter
from pathlib import Path

import nbformat
import pytest
from mkdocs.commands.build import build
from mkdocs.config import load_config
from nbclient import NotebookClient

import pgm_bayes as pb
from pgm_bayes.cli import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
PAGES.remove(ROOT / "docs/pictures.md")  # The script that writes it runs its code.
TUTORIALS = sorted((ROOT / "docs/tutorials").glob("*.md"))
NUMBER = re.compile(r"-?\d+\.\d+")
# No extra can be imported, and every loop is slow enough for a progress bar.
PLAIN_INSTALL = """
import sys, pgm_bayes.runtime.progress
sys.modules.update(dict.fromkeys(["anywidget", "ipywidgets", "pgmpy", "dask"]))
pgm_bayes.runtime.progress.QUIET_SECONDS = 0.05
"""


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_code_runs_and_its_links_lead_somewhere(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text("utf-8"), {"__name__": "__main__"}
    for code in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(code, names)
    for line in re.findall(r"^pgm-bayes (.*example:.*|(?:draw|explain) .*)", text, re.MULTILINE):
        assert main(shlex.split(line)) == 0, line
    for target in re.findall(r'(?:\]\(|src=")([\w./]+)', text):
        assert (page.parent / target).exists(), target


def printed_in(page):
    """The words and the decimal numbers of a tutorial's output."""
    output = " ".join(re.findall(r"```text\n(.*?)```", page, re.DOTALL))
    output = output.replace("**", "")  # The mark of the best score moves with a near tie.
    return NUMBER.sub(" ", output).split(), [float(number) for number in NUMBER.findall(output)]


@pytest.mark.parametrize("path", TUTORIALS, ids=lambda path: path.name)
def test_a_tutorial_prints_and_draws_what_it_shows(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script, page = runpy.run_path(str(ROOT / "docs/make_tutorials.py")), path.read_text("utf-8")
    words, numbers = printed_in(script["with_fresh_output"](page))
    shown_words, shown_numbers = printed_in(page)
    advice = f"Run docs/make_tutorials.py {path.stem}, and reread the text."
    assert words == shown_words, advice
    assert numbers == pytest.approx(shown_numbers, rel=0.02, abs=0.021), advice
    pictures = script["PICTURE"].findall(page)
    assert pictures and all((tmp_path / name).exists() for name in pictures)


@pytest.mark.parametrize(
    "path", sorted((ROOT / "docs/notebooks").glob("*.ipynb")), ids=lambda path: path.name
)
def test_a_notebook_runs_after_a_plain_install_and_shows_pictures(path, tmp_path, monkeypatch):
    monkeypatch.delenv("PGM_BAYES_DATA", raising=False)
    notebook = nbformat.read(path, 4)
    notebook.cells.insert(0, nbformat.v4.new_code_cell(PLAIN_INSTALL))
    NotebookClient(notebook, timeout=300).execute(cwd=tmp_path)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("image/png" in output.get("data", {}) for output in outputs)
    streams = [output["text"] for output in outputs if output["output_type"] == "stream"]
    assert all(text.strip() and "\r" not in text for text in streams)


def test_the_site_builds_strictly_has_every_public_name_and_needs_no_other_host(tmp_path):
    build(load_config(str(ROOT / "mkdocs.yml"), site_dir=str(tmp_path)))

    reference = "".join(page.read_text("utf-8") for page in tmp_path.glob("reference/*.html"))
    described = set(re.findall(r'<h\d id="pgm_bayes\.([\w.]+)"', reference))
    public = {*pb.__all__, *(f"examples.{name}" for name in pb.examples.__all__)} - {"examples"}
    assert public - described == set()
    assert "Network.query" in described and "Network.with_tables" not in described

    for path in TUTORIALS:
        notebook = nbformat.read(tmp_path / f"tutorials/{path.stem}.ipynb", 4)
        nbformat.validate(notebook)
        code = [cell.source + "\n" for cell in notebook.cells if cell.cell_type == "code"]
        assert code == re.findall(r"```python\n(.*?)```", path.read_text("utf-8"), re.DOTALL)

    for page in tmp_path.rglob("*.html"):
        if page.name == "404.html":  # Its paths start at the server's root.
            continue
        for address in re.findall(
            r'<(?:link|script|img)[^>]* (?:href|src)="([^"]+)', page.read_text("utf-8")
        ):
            assert (page.parent / address).is_file(), (page.name, address)


def test_each_name_in_the_reference_links_to_the_file_that_defines_it():
    page = (ROOT / "docs/reference.md").read_text("utf-8")
    for name, path in re.findall(r"\[`([\w.]+)`\]\(\.\./([\w./]+)\)", page):
        assert Path(inspect.getfile(attrgetter(name)(pb))).as_posix().endswith(path), name


def test_the_gallery_page_is_what_its_script_writes(tmp_path):
    runpy.run_path(str(ROOT / "docs/make_gallery.py"))["main"](tmp_path)
    written, kept = (
        re.sub(r' width="\d+"', "", (folder / "pictures.md").read_text("utf-8"))
        for folder in (tmp_path, ROOT / "docs")
    )
    assert written == kept


@pytest.mark.parametrize("name", [name for name in pb.__all__ if name != "examples"])
def test_every_public_name_has_an_example(name):
    assert ">>>" in getattr(pb, name).__doc__

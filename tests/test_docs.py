"""Every example in the manual runs."""

import re
import runpy
import shlex
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import pgm_bayes as pb
from pgm_bayes.cli import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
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


def test_the_reference_is_what_its_script_writes():
    written = runpy.run_path(str(ROOT / "docs/make_reference.py"))["page"]()
    assert written == (ROOT / "docs/reference.md").read_text("utf-8")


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

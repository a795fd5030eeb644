"""The flags for a paper's pictures, and the table of arcs."""

from xml.etree import ElementTree

import pytest

import pgm_bayes as pb
from pgm_bayes.cli import networks, pictures


def test_draw_takes_names_groups_and_tiers(tmp_path):
    pb.save(pb.naive_star("a=b", [1, "c"]), source := tmp_path / "a.graphml")
    options = {"name": ["a=b=x = y"], "group": ["Both=1,c"], "tiers": ["a=b", "..."]}
    networks.draw(str(source), tmp_path / "a.svg", **options)
    assert {"x = y", "Both", "tier"} <= set(
        ElementTree.parse(tmp_path / "a.svg").getroot().itertext()
    )
    for mistake in ({"name": ["c"]}, {"name": ["d=D"]}, {"group": ["c"]}):
        with pytest.raises(pb.PgmBayesError):
            networks.draw(str(source), tmp_path / "b.svg", **mistake)


def test_arcs_are_printed_or_written_by_suffix(tmp_path, capsys):
    pictures.arcs("example:asia", name=["dysp=气短"])
    assert "| bronc | → | 气短 |" in capsys.readouterr().out
    pictures.arcs("example:asia", tmp_path / "a.tex", cpdag=True)
    assert (tmp_path / "a.tex").read_text().count(r"\\") == 1 + 8
    with pytest.raises(pb.PgmBayesError, match="ends in"):
        pictures.arcs("example:asia", tmp_path / "a.txt")

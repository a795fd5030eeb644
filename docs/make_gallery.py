"""Writes pictures.md and its pictures: `python docs/make_gallery.py [FOLDER]`."""

import contextlib
import sys
from pathlib import Path

INTRODUCTION = """\
# Pictures

`pb.draw` takes a graph, a network or a classifier, and a path (PNG, SVG or PDF) or a matplotlib `ax`.
It needs no system Graphviz and no display, and the same input gives the same file. SVG keeps text as
text. Chinese labels use a system font, or the one in the `cjk` extra. The colours suit colour-blind
readers, and styles also differ in grey. In a notebook, a fitted model, a network, a schema and an
explanation each display by themselves; past 80 nodes a summary takes the picture's place.

`python docs/make_gallery.py` makes this page by running its code.
"""
SETUP = """\
import numpy as np

import pgm_bayes as pb

asia, wines, melons = pb.examples.asia(), pb.examples.wine(), pb.examples.watermelon()
patients = asia.sample(1000, random_state=0)
tan = pb.TAN().fit(wines.drop(columns="cultivar"), wines["cultivar"])
ensemble = pb.NetworkEnsemble().fit(wines.drop(columns="cultivar"), wines["cultivar"])
aode = pb.AODE().fit(melons.iloc[:, :4], melons["好瓜"])
holed = patients.mask(np.random.default_rng(0).random(patients.shape) < 0.4)
flowers = pb.examples.iris()
star = pb.NaiveBayes(training="discriminative").fit(flowers.iloc[:, :4], flowers["species"])
linear = pb.fit_network(pb.learn_structure(flowers, numeric="linear"), flowers)
"""
VIEWS = {
    "posteriors": (
        "Posteriors, with the evidence marked",
        'pb.draw(asia, {}, given={{"smoke": "yes", "xray": "yes"}})',
    ),
    "signs": ("A linear network: the sign of each slope", "pb.draw(linear, {})"),
    "densities": (
        "Densities, with and without evidence",
        'pb.draw(linear, {}, given={{"sepal length (cm)": 5.6}})',
    ),
    "tan": ("A classifier: width for strength", "pb.draw(tan, {})"),
    "shared": (
        "Another graph in the same layout, with numbers",
        "pb.draw(pb.chow_liu(patients), {}, pos=pb.layout(asia), arc_labels=True)",
    ),
    "ensemble": ("An ensemble: the links that most members have", "pb.draw(ensemble, {})"),
    "members": ("A mixture, member by member", "pb.draw(aode, {})"),
    "frequency": ("A mixture, as arc frequencies", 'pb.draw(aode, {}, members="frequency")'),
    "difference": (
        "One graph against another",
        "pb.draw(pb.chow_liu(patients[:300]), {}, against=asia)",
    ),
    "cpdag": ("An equivalence class", "pb.draw(pb.cpdag(asia), {})"),
    "bootstrap": ("Bootstrap strengths", "pb.draw(pb.bootstrap_edges(patients), {})"),
    "blanket": ("A Markov blanket", 'pb.draw(asia, {}, blanket="lung")'),
    "information": (
        "Conditional mutual information",
        'pb.draw_information(wines, {}, given="cultivar")',
    ),
    "search": ("A search's trace", 'pb.draw_trace(pb.hill_climb(wines, numeric="bins"), {})'),
    "em": ("EM's trace", 'pb.draw_trace(pb.fit_network(asia, holed, missing="em"), {})'),
    "explanation": ("An explanation", "pb.draw(tan.explain(wines.iloc[70]), {})"),
    "effects": ("A star's effects", "pb.draw_effects(star, {})"),
    "tornado": ("Sensitivity", 'pb.draw(asia.sensitivity("lung", "yes", {{"xray": "yes"}}), {})'),
}
NOTES = {
    "tan": """\
Where the class is a parent of every node, one arrow to a frame stands for all its arcs. A numeric column
with one bin is faded, as unused.
""",
    "ensemble": """\
These are the twelve strongest links of a spanning forest. `members="frequency"` shows more,
with their directions.
""",
    "signs": """\
An arc from a continuous parent is marked + or −, or ± where the slope's sign depends on the discrete
parents. Signs come from the fitted tables, so a graph shows them after `fit_network`.
""",
    "densities": """\
A filled curve is the exact posterior: a mixture with one normal for each setting of the unobserved discrete
parents that bear on the node. Past 512 settings, a dashed curve shows the normal with the same mean and
deviation, and the key says so. The grey curve is the density without evidence, on the same scales.
`given={}` shows that alone.
""",
}


def main(folder):
    page, names = [INTRODUCTION, f"```python\n{SETUP}```\n"], {}
    with contextlib.chdir(folder):
        exec(SETUP, names)
        for name, (heading, template) in VIEWS.items():
            path = f"pictures/{name}.png"
            code = template.format(f'"{path}"')
            width = round(eval(code, names).get_figwidth() * 80)
            image = f'<img src="{path}" width="{width}" alt="{heading}">'
            page.append(f"## {heading}\n\n```python\n{code}\n```\n\n{image}\n")
            if name in NOTES:
                page.append(NOTES[name])
        Path("pictures.md").write_text("\n".join(page), "utf-8")


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else Path(__file__).parent)

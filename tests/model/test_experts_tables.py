"""Noisy-OR, noisy-MAX and continuous nodes that are typed, and Netica's files."""

import itertools
import math

import numpy as np
import pytest
from pytest import approx

import pgm_bayes as pb
from tests.support import outside

COIN = {False: 0.5, True: 0.5}
HEIGHT = {"mean": 170, "std": 10}


def test_noisy_or_is_its_formula_for_many_causes():
    strengths = dict(enumerate(np.random.default_rng(0).random(16) / 4))
    effect = pb.NoisyOr(strengths, leak=0.01)
    net = pb.Network.from_cpts({"effect": effect} | dict.fromkeys(strengths, COIN))
    assert list(net.states["effect"]) == [False, True]
    given = {cause: cause % 3 == 0 for cause in strengths}
    absent = 0.99 * math.prod(1 - strengths[cause] for cause in given if given[cause])
    assert net.query("effect", given).tolist() == approx([absent, 1 - absent])


@pytest.mark.parametrize("states", [["no", "yes"], ["yes", "no"]])
def test_presence_goes_by_name_and_not_by_position(states):
    cpts = {"a": dict.fromkeys(states, 0.5), "b": pb.NoisyOr({"a": 0.8}, leak=1e-30)}
    net = pb.Network.from_cpts(cpts, states={"b": states})
    assert net.cpt("b").loc["yes", "yes"] == approx(0.8)
    assert net.cpt("b").loc["no", "yes"] == 1e-30
    assert net.with_cpt("b", pb.NoisyOr({"a": 0.3})).cpt("b").loc["yes", "yes"] == approx(0.3)


def test_typed_linear_nodes_follow_the_normal_formulas(tmp_path):
    weight = {"intercept": -60, "height": 0.75, "std": 8}
    for parents in ({"weight": "height"}, None):
        net = pb.Network.from_cpts({"height": HEIGHT, "weight": weight}, parents=parents)
        assert net.query("weight").tolist() == approx([67.5, math.hypot(7.5, 8)])
    assert net.query("height", {"weight": 80})["mean"] == approx(170 + 75 / 120.25 * 12.5)
    pb.save(net, tmp_path / "a.json")
    assert pb.load(tmp_path / "a.json").cpt("weight").equals(net.cpt("weight"))


@pytest.mark.parametrize("with_child", [False, True])
def test_a_gaussian_has_a_row_for_each_state_and_its_cpt_can_be_typed_again(with_child):
    cpts = {"g": COIN, "x": {False: {"mean": 0, "std": 1}, True: {"std": 1, "mean": 2}}}
    cpts |= {"z": {"intercept": 0, "x": 1, "std": 1}} if with_child else {}
    net = pb.Network.from_cpts(cpts, parents={"x": "g"})
    again = pb.Network.from_cpts({name: net.cpt(name) for name in net.nodes})
    for network in (net, again):
        assert network.query("g", {"x": 2.0})[True] == approx(1 / (1 + math.exp(-2)))


@pytest.mark.parametrize(
    ("cpts", "parents", "message"),
    [
        ({"a": {"p": 0.5, "q": 0.5}, "b": pb.NoisyOr({"a": 0.5})}, {}, "Which of 'p', 'q'"),
        ({"a": COIN, "b": pb.NoisyOr({"a": {"x": 0.5}})}, {}, "no state 'x'"),
        ({"a": COIN, "b": pb.NoisyOr({})}, {"b": "a"}, "causes of 'b'"),
        ({"a": HEIGHT, "b": pb.NoisyOr({"a": 0.5})}, {}, "continuous 'a' cannot be its parent"),
        ({"a": {"mean": 0, "sd": 1}}, {}, "as 'std'"),
        ({"a": {"mean": 0, "std": -1}}, {}, "std above 0"),
        ({"a": HEIGHT, "b": HEIGHT}, {"b": "a"}, "needs 'intercept', 'a', 'std'"),
        ({"a": COIN, "b": {"intercept": 0, "a": 1, "std": 1}}, {}, "slope on 'a'"),
        (
            dict.fromkeys(range(40), COIN) | {"b": pb.NoisyOr(dict.fromkeys(range(40), 0.1))},
            {},
            "limit",
        ),
    ],
)
def test_mistakes_are_named(cpts, parents, message):
    with pytest.raises(pb.PgmBayesError, match=message):
        pb.Network.from_cpts(cpts, parents=parents)


@pytest.mark.parametrize("strength", [1.2, -0.1, math.nan, "high"])
def test_a_strength_is_a_probability(strength):
    with pytest.raises(pb.PgmBayesError, match="strength of 'a'"):
        pb.NoisyOr({"a": strength})


def load(tmp_path, text, suffix):
    (tmp_path / f"a.{suffix}").write_text(text)
    return pb.load(tmp_path / f"a.{suffix}")


def test_noisy_max_agrees_with_enumeration(tmp_path):
    rows = np.random.default_rng(0).dirichlet([1, 1, 1], 6)
    rows[[2, 4]] = [0, 0, 1]
    text = f"""<smile><nodes>
    <cpt id="a"><state id="p"/><state id="q"/><state id="r"/><probabilities>.2 .3 .5</probabilities></cpt>
    <cpt id="b"><state id="p"/><state id="q"/><probabilities>.5 .5</probabilities></cpt>
    <noisymax id="y"><state id="bad"/><state id="mild"/><state id="none"/><parents>a b</parents>
    <strengths>1 2 0 1 0</strengths><parameters>{" ".join(map(str, rows.ravel()))}</parameters>
    </noisymax></nodes></smile>"""
    table = load(tmp_path, text, "xdsl").cpt("y")
    for (a, row_a), (b, row_b) in itertools.product(zip("qrp", rows), zip("qp", rows[3:])):
        expected = np.zeros(3)
        for i, j, k in itertools.product(range(3), repeat=3):
            expected[min(i, j, k)] += row_a[i] * row_b[j] * rows[5, k]
        assert table.loc[a, b].tolist() == approx(expected)
    with pytest.raises(pb.PgmBayesError, match="each state of 'a' once"):
        load(tmp_path, text.replace("1 2 0 1", "1 1 0 1"), "xdsl")


def test_genies_own_noisy_or():
    net = pb.load(outside("formats/genie_noisy_or.xdsl"))
    given = dict.fromkeys(["Genetic", "CoalWorker", "BadDiet"], "False") | {"Smoker": "True"}
    assert net.query("LungCancer", given)["True"] == approx(0.6139)


DNE = """// ~->[DNET-1]->~
bnet garden {
visual V1 { nodefont = font {shape= "Arial"; size= 9;}; };
define node Switch { kind = NATURE; states = (on, off); };
node TITLE1 { kind = CONSTANT; discrete = FALSE; title = "a; {b} // c \\
    d"; };
node Rain { discrete = FALSE; levels = (0, 5, INFINITY); parents = (); probs = (0.8, 0.2); };
node Pump (Switch) { parents = (Rain); probs =
    // on  off     // Rain
    ((0.6, 0.4),   // 0 to 5
     (0.1, 0.9));  // 5 up ;
    };
node Wet { chance = DETERMIN; states = (yes, no); parents = (Rain, Pump);
    functable = ((yes, no), (#0, yes)); };
node Flow { discrete = FALSE; states = (low, high); levels = (0, 1, 2); parents = (Pump);
    functable = (1, 0.5); };
};
"""


def test_netica(tmp_path):
    net = load(tmp_path, DNE, "dne")
    assert list(net.states["Rain"]) == ["0 - 5", "5 - INFINITY"]
    assert net.query("Wet")["no"] == approx(0.8 * 0.4)
    assert net.query("Flow")["high"] == approx(0.8 * 0.6 + 0.2 * 0.1)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("chance = DETERMIN", "kind = DECISION", "Line 13: 'Wet' is a decision"),
        ("probs = (0.8, 0.2)", 'equation = "p(Rain|) = 1"', "is an equation"),
        ("(0.8, 0.2)", "(@undef, @undef)", "no number"),
        ("levels = (0, 5, INFINITY);", "", "discretize"),
        ("parents = (Rain);", "parents = (Rain); delays = ((1));", "dynamic"),
        ("parents = ();", "parents = ()", "Line 7: A semicolon"),
        ("(1, 0.5)", "(3, 0.5)", "no state '3'"),
        ("\n};\n", "", "ends too soon"),
    ],
)
def test_what_netica_files_cannot_give_is_refused(tmp_path, old, new, message):
    with pytest.raises(pb.PgmBayesError, match=message):
        load(tmp_path, DNE.replace(old, new), "dne")


def test_neticas_own_files():
    motif = pb.load(outside("formats/netica_motif.dne"))
    assert motif.cpt("Obs2a").loc["Low", "High"].tolist() == approx([0.2, 0.4, 0.4])
    with pytest.warns(pb.PgmBayesWarning, match="no table for 'Skill'"):
        scores = pb.load(outside("formats/netica_dibello.dne")).cpt("Score1")
    assert scores.loc["Medium", "FullCredit"] == approx(0.5)
    with pytest.raises(pb.PgmBayesError, match="influence diagram"):
        pb.load(outside("formats/netica_decision.dne"))

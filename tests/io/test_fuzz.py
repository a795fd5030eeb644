"""Damaged files may raise our own errors and no others. PGM_BAYES_FUZZ sets the number of trials."""

import contextlib
import io
import json
import os
import random
import re
from pathlib import Path

import pytest

import pgm_bayes as pb
from pgm_bayes import save_load
from tests.io.test_table_kinds import RECORDS
from tests.io.test_tables import FORMS
from tests.model.test_experts_tables import DNE
from tests.support import random_network

TRIALS = int(os.environ.get("PGM_BAYES_FUZZ", "300"))
FIXTURES = Path(__file__).parents[1] / "released/version_1"
SPLINTERS = [
    *(bytes([b]) for b in b"\"'{}()[]<>&;,|%\\\n\r\0\xff -?"),
    b"-1",
    b"0",
    b"1e999",
    b"9" * 30,
    b"null",
    b"nan",
    b"[]",
    b"{}",
    b"true",
    b'""',
    b"/*",
    b"\xe2\x80\xa8",
]
ARFF = (
    b"@relation r\n@attribute a {x,'y z'}\n@attribute n integer\n@attribute d date "
    b"yyyy-MM-dd\n@attribute s string\n@data\nx,1,2020-01-01,'q'\n{0 'y z',1 2,2 ?}\n"
)


def damaged(seeds, name):
    rng = random.Random(name)
    for _ in range(TRIALS):
        tokens = re.findall(rb'"[\w]*"|[\w.]+|.', rng.choice(seeds), re.DOTALL)
        for _ in range(rng.choice([1, 1, 2, 5])):
            at, length = rng.randrange(len(tokens) + 1), rng.choice([0, 1, 1, 1, 3, 20, 10**6])
            tokens[at : at + length] = rng.choice(
                [
                    [],
                    [rng.choice(SPLINTERS)],
                    rng.sample(tokens, min(1, len(tokens))),
                    tokens[at : at + 9] * 2,
                ]
            )
        yield b"".join(tokens)


@pytest.mark.filterwarnings("ignore::pgm_bayes.PgmBayesWarning")
@pytest.mark.parametrize(
    "suffix", ["bif", "net", "xml", "xdsl", "graphml", "json", "csv", "arff", "dne", "jsonl"]
)
def test_only_our_errors_come_out(suffix):
    if suffix in ("csv", "arff"):
        seeds = [ARFF] if suffix == "arff" else [text.encode() for text in FORMS.values()]
    elif suffix == "jsonl":
        seeds = ["\n".join(map(json.dumps, RECORDS)).encode()]
    elif suffix == "dne":
        seeds = [DNE.encode()]
    elif suffix == "json":
        seeds = [
            (FIXTURES / f"{kind}.json").read_bytes()
            for kind in ("NaiveBayes", "TAN", "AODE", "Network", "graph")
        ]
    else:
        nets = [
            random_network(3, 3, least_states=2),
            pb.Network.from_cpts({1: {"a b": 0.5, 2: 0.5}}),
        ]
        seeds = [save_load.handler(f"a.{suffix}", "write")(net).encode() for net in nets]
    rows, refused = pb.read_table(FIXTURES / "rows.csv"), TRIALS
    for content in damaged(seeds, suffix):
        with contextlib.suppress(pb.PgmBayesError):
            found = (
                pb.read_table(io.BytesIO(content))
                if suffix in ("csv", "arff", "jsonl")
                else save_load.handler(f"a.{suffix}", "read")(content)
            )
            if isinstance(found, pb.Network):
                found.marginals()
            elif isinstance(found, pb.BayesClassifier):
                found.predict(rows)
            refused -= 1
    assert 0 < refused < TRIALS

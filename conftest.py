"""What the examples in docstrings take as imported."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import pgm_bayes as pb


@pytest.fixture(autouse=True)
def _example_names(request, doctest_namespace):
    doctest_namespace.update(pb=pb, np=np, pd=pd, nx=nx)
    if isinstance(request.node, pytest.DoctestItem):  # Examples write files.
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))

import pytest


@pytest.fixture
def no_report(monkeypatch):
    """For tests of what `output=` keeps: drawing the report would take most of their time."""
    monkeypatch.setattr("pgm_bayes.experiments.runner.report_html", lambda result: "")

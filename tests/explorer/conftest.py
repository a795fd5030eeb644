import contextlib

import pytest

import pgm_bayes as pb
from tests.explorer.browser import BROWSER, launched, new_page
from tests.explorer.lab import jupyter_lab

WINDOW = {"width": 1280, "height": 720}


@pytest.fixture(scope="package")
def browser():
    if BROWSER is None:
        pytest.skip("There is no browser on PATH.")
    with launched() as running:
        yield running


@pytest.fixture(scope="package")
def running_lab(browser, tmp_path_factory):
    with jupyter_lab(tmp_path_factory.mktemp("lab"), browser) as running:
        yield running


@pytest.fixture
def lab(running_lab):
    running_lab.errors.clear()
    yield running_lab
    assert not running_lab.errors


@pytest.fixture(scope="package")
def tab(browser):
    """One for all saved pages, since a new one costs more than most tests do."""
    with contextlib.closing(new_page(browser)) as page:
        page.set_default_timeout(120_000)
        yield page


@pytest.fixture
def opened(tab, tmp_path):
    """Saves a model and opens its page, which must ask for nothing more."""
    requests, errors = [], []
    listeners = {
        "request": lambda request: requests.append(request.url),
        "pageerror": lambda error: errors.append(error),
    }

    def open_page(model):
        pb.save(model, path := tmp_path / "model.html")
        tab.goto(path.as_uri())
        assert not errors and tab.evaluate("document.querySelectorAll('.node').length")
        return tab

    if tab.viewport_size != WINDOW:
        tab.set_viewport_size(WINDOW)
    for event, listener in listeners.items():
        tab.on(event, listener)
    yield open_page
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert not errors and all(url.endswith("model.html") for url in requests)

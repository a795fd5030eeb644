import contextlib

import pytest

import pgm_bayes as pb
from tests.explorer.browser import BROWSER, new_page
from tests.explorer.lab import jupyter_lab


@pytest.fixture(scope="package")
def running_lab(tmp_path_factory):
    if BROWSER is None:
        pytest.skip("There is no browser on PATH.")
    with jupyter_lab(tmp_path_factory.mktemp("lab")) as running:
        yield running


@pytest.fixture
def lab(running_lab):
    running_lab.errors.clear()
    yield running_lab
    assert not running_lab.errors


@pytest.fixture
def opened(running_lab, tmp_path):
    """Saves a model and opens its page, which must ask for nothing more."""
    requests, errors = [], []

    def open_page(model):
        pb.save(model, path := tmp_path / "model.html")
        page.goto(path.as_uri())
        assert not errors
        page.locator(".node").first.wait_for()
        return page

    with contextlib.closing(new_page(running_lab.browser)) as page:
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        yield open_page
    assert not errors and all(each.endswith("model.html") for each in requests)

import pytest

from tests.explorer.browser import BROWSER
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

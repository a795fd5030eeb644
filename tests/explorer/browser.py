"""The browser that the tests drive: Chromium, or with PGM_BAYES_BROWSER=firefox, Firefox."""

import contextlib
import os
import shutil

from playwright.sync_api import sync_playwright

IS_FIREFOX = os.environ.get("PGM_BAYES_BROWSER") == "firefox"
NAMES = ["firefox", "firefox-esr"] if IS_FIREFOX else ["chromium", "chromium-browser"]
BROWSER = next(filter(None, map(shutil.which, NAMES)), None)
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]


@contextlib.contextmanager
def launched():
    with sync_playwright() as playwright:
        if IS_FIREFOX:
            browser = playwright.firefox.launch(channel="moz-firefox", executable_path=BROWSER)
        else:
            browser = playwright.chromium.launch(executable_path=BROWSER, args=QUIET)
        with contextlib.closing(browser):
            yield browser


def new_page(browser, **options):
    """Stock Firefox cannot have its media features set, so none are."""
    features = ("color_scheme", "reduced_motion", "forced_colors", "contrast")
    return browser.new_page(**dict.fromkeys(features, "null"), **options)

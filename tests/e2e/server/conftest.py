"""Fixtures for the tests that drive the web page in one real browser."""

import contextlib
import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

import viewing
from daemon import DEADLINE


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium")
    if not program:
        pytest.skip("chromium is not installed")
    expect.set_options(timeout=1000 * DEADLINE)
    # The rules keep it from calling its maker. To it, plain.test is not a secure origin.
    rules = "--host-resolver-rules=MAP plain.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        flags = [rules, "--no-proxy-server", "--disable-gpu"]
        with playwright.chromium.launch(executable_path=program, args=flags) as launched:
            yield launched


@pytest.fixture
def visit(browser):
    """Opens pages. The test fails if one logs an error, or asks anything of another origin."""
    faults = []

    def open_page(origin, route="/", excused=r"$^", **options):
        context = browser.new_context(**{"viewport": {"width": 1100, "height": 720}, **options})
        page = stack.enter_context(context).new_page()
        page.set_default_timeout(1000 * DEADLINE)

        def note(text, is_fault=True):
            if is_fault and not re.search(excused, text):
                faults.append(text)

        own = (f"{origin}/", f"blob:{origin}/", "data:")
        page.on("request", lambda request: note(request.url, not request.url.startswith(own)))
        page.on("console", lambda message: note(message.text, message.type == "error"))
        page.on("pageerror", lambda error: note(str(error)))
        page.on("dialog", lambda dialog: note(dialog.message))
        page.goto(f"{origin}/#{route}")
        return page

    with contextlib.ExitStack() as stack:
        yield open_page
    assert not faults


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return viewing.write_clip(tmp_path_factory.mktemp("clips") / "door.mp4")

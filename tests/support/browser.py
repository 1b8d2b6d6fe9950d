"""Chromium, for tests of the pages that we write.

    from support.browser import chromium, open_page  # noqa: F401

A test that uses them is skipped where Chromium is not on the PATH.
"""

import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

CHROMIUM_FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
)
PHONE_VIEWPORT = {"width": 360, "height": 740}


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    """An offline browser with a fresh profile. Only one Playwright can run at a time."""
    if (program := shutil.which("chromium")) is None:
        pytest.skip("chromium is not on the PATH")
    with sync_playwright() as playwright:
        context = playwright.chromium.launch_persistent_context(
            user_data_dir=tmp_path_factory.mktemp("chromium"),
            executable_path=program,
            args=CHROMIUM_FLAGS,
            # Without the sandbox Playwright passes --no-sandbox, which only root needs.
            chromium_sandbox=os.geteuid() != 0,
            offline=True,
        )
        yield context
        context.close()


@pytest.fixture
def open_page(chromium):
    """Opens a file. The test fails if the page asks for anything, errs or opens a dialog."""
    pages, faults = [], []

    def open_file(path, viewport=None):
        page, address = chromium.new_page(), path.as_uri()
        pages.append(page)
        if viewport:
            page.set_viewport_size(viewport)
        page.on("request", lambda request: request.url == address or faults.append(request.url))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda line: line.type == "error" and faults.append(line.text))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.goto(address)
        return page

    yield open_file
    for page in pages:
        page.close()
    assert faults == []

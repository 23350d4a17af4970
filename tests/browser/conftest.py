import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.webapp import staged
from tests.webapp.processes import PASSWORD, Installation

TIMEOUT_MS = 60_000


# Not for the whole run: Django refuses database calls while Playwright's event loop is up.
@pytest.fixture(scope="module")
def browser():
    names = (os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome")
    program = next(filter(None, map(shutil.which, names)), None)
    if program is None:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("Chromium is not on the PATH, and CHROMIUM does not name it.")
    expect.set_options(timeout=TIMEOUT_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-quic"])


@pytest.fixture
def page(browser):
    """Fails its test on a script error, a blocked resource or a request to another host."""
    faults = []

    def on_console(message):
        # Chromium logs each refused API call, and tests provoke those on purpose.
        if (
            message.type == "error"
            and "the server responded with a status of 4" not in message.text
        ):
            faults.append(message.text)

    def on_request(request):
        if not request.url.startswith("http://127.0.0.1:"):
            faults.append(request.url)

    size = {"width": 1440, "height": 900}
    with browser.new_context(viewport=size, reduced_motion="reduce") as context:
        context.set_default_timeout(TIMEOUT_MS)
        page = context.new_page()
        page.on("console", on_console)
        page.on("pageerror", faults.append)
        page.on("request", on_request)
        page.on("dialog", lambda dialog: dialog.accept())
        yield page
    assert faults == []


@pytest.fixture(scope="module")
def staged_site(tmp_path_factory):
    with Installation(tmp_path_factory.mktemp("staged"), staged.COMMAND) as crossfix:
        crossfix.add_user()
        crossfix.start()
        yield crossfix


@pytest.fixture
def workspace(page, staged_site):
    """The page of a new, empty project."""
    page.goto(staged_site.url)
    page.get_by_label("Username").fill("ana")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()
    page.get_by_label("Project name").fill("Quarry")
    page.get_by_role("button", name="Create project").click()
    expect(page.get_by_text("Add the site's map")).to_be_visible()
    return page

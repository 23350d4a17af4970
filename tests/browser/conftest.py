import os
import shutil
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser.gestures import Site
from tests.webapp import staged
from tests.webapp.processes import PASSWORD, PATIENCE_S, Installation

TIMEOUT_MS = PATIENCE_S * 200
# Chromium logs each refused or cut-off API call, and tests provoke those on purpose.
PROVOKED = ("the server responded with a status of 4", "ERR_INTERNET_DISCONNECTED")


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
        yield playwright.chromium.launch(
            executable_path=program, args=["--disable-quic", "--disable-gpu"]
        )


@pytest.fixture
def new_page(browser):
    """Its pages fail their test on a script error, a blocked resource or a request elsewhere."""
    faults = []

    def on_console(message):
        if message.type == "error" and not any(text in message.text for text in PROVOKED):
            faults.append(message.text)

    def on_request(request):
        if not request.url.startswith("http://127.0.0.1:"):
            faults.append(request.url)

    def open_page(**options):
        options = {"viewport": {"width": 1440, "height": 900}, "reduced_motion": "reduce"} | options
        context = contexts.enter_context(browser.new_context(**options))
        context.set_default_timeout(TIMEOUT_MS)
        page = context.new_page()
        page.on("console", on_console)
        page.on("pageerror", faults.append)
        page.on("request", on_request)
        page.on("dialog", lambda dialog: dialog.accept())
        return page

    with ExitStack() as contexts:
        yield open_page
    assert faults == []


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """With a signed-in client for each of its accounts."""
    with Installation(tmp_path_factory.mktemp("staged"), staged.COMMAND) as crossfix:
        crossfix.add_user()
        crossfix.start()
        ana = crossfix.sign_in()
        crossfix.clients = {"ana": ana}
        api = f"/api/v1/projects/{ana.post('/api/v1/projects', json={'name': 'Hall'}).json()['id']}"
        for name in ("ben", "cai"):
            link = ana.post(f"{api}/invitations", json={"name": name, "role": "viewer"}).json()[
                "link"
            ]
            form = {"username": name, "password1": PASSWORD, "password2": PASSWORD}
            crossfix.clients[name] = crossfix.send_form(link, form)
        yield crossfix


@pytest.fixture
def site(server, new_page):
    """A new, empty project, with ana as its admin, ben as its operator and cai as its reviewer."""
    return Site(server, new_page)

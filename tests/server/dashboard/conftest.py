from contextlib import ExitStack

import pytest

from support.browsing import PATIENCE_MS, WITHOUT_MOUSE, chromium, press, running, settled, visit
from support.machine import SHOP
from support.server import Server
from zmem.model.access import Grant
from zmem.store import tokens


@pytest.fixture(scope="module")  # no wider: Playwright holds this thread's event loop, which other tests need
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def errors():
    """What the console reported. A test that provokes an error takes it out."""
    return []


@pytest.fixture
def page(browser, errors):
    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        context.set_default_timeout(PATIENCE_MS)
        page = context.new_page()
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(str(error)))
        yield page
    assert errors == []


@pytest.fixture
def dashboard(machine, page):
    """Call it to start `zmem ui` and follow its link, which it returns, and go to Memories."""
    with ExitStack() as stack:

        def start(*flags):
            link = stack.enter_context(running(machine, *flags))
            page.goto(link)
            page.wait_for_selector(".view")
            visit(page, "memories")
            return link

        yield start
        page.goto("about:blank")


class Deployment:
    """One way to run the dashboard. Fill `store`, and then call `open`."""

    def __init__(self, name, machine, page, stack):
        self.name, self.machine, self.page, self._stack = name, machine, page, stack
        self.is_admin = name != "member"
        self.store = machine.store()

    def open(self):
        """Start the server, and sign in: by the link of `zmem ui`, or as a member by a token of `zmem serve`."""
        if self.is_admin:
            self.page.goto(self._stack.enter_context(running(self.machine)))
        else:
            self.token = tokens.create(self.store, Grant("member", namespaces=(SHOP, "user:global")))
            self.server = self._stack.enter_context(Server(self.machine))
            self.page.goto(f"{self.server.url}/ui/")
            self.page.get_by_label("Token").fill(self.token)
            press(self.page, "Sign in")
        self.page.wait_for_selector(".view")
        settled(self.page)


@pytest.fixture(params=["owner", "member", "postgresql"])
def deployment(request, machine, page):
    """In turn: `zmem ui`; `zmem serve` with a token that is not an admin's; and `zmem ui` on PostgreSQL.

    The last presses buttons with the keyboard and the others with the mouse, so each walk is made in both ways.
    Use its `store`, and not the fixture of that name, which may be opened before the database is chosen.
    """
    if request.param == "postgresql":
        machine.env["ZMEM_DATABASE"] = request.getfixturevalue("postgres").new_database()
        WITHOUT_MOUSE.add(page)
    with ExitStack() as stack:
        yield Deployment(request.param, machine, page, stack)
        page.goto("about:blank")

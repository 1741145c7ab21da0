from contextlib import ExitStack

import pytest

from support.browsing import PATIENCE_MS, chromium, running, settled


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
    """Call it to start `zmem ui` and follow its link, which it returns."""
    with ExitStack() as stack:

        def start(*flags):
            link = stack.enter_context(running(machine, *flags))
            page.goto(link)
            page.wait_for_selector(".view")
            settled(page)
            return link

        yield start
        page.goto("about:blank")

"""`zmem ui` as a real process, and Chromium to look at it."""

import shutil
import subprocess
from contextlib import contextmanager
from weakref import WeakSet

from playwright.sync_api import expect, sync_playwright

from support.parts import CACHE, need

FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"
PATIENCE_MS = 20_000
WITHOUT_MOUSE = WeakSet()  # the pages on which `activate` and `press` use the keyboard


@contextmanager
def chromium():
    path = need(shutil.which("chromium"), "chromium")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=path, args=FLAGS) as browser:
        yield browser


@contextmanager
def running(machine, *flags):
    """Yields the one-time link."""
    command = machine.command("ui", "--port", "0", "--no-browser", *flags)
    with subprocess.Popen(command, cwd=machine.cwd, env=machine.env, stdout=subprocess.PIPE, text=True) as server:
        try:
            link = server.stdout.readline().strip()
            assert link.startswith("http://127.0.0.1:"), link
            yield link
        finally:
            server.terminate()


def settled(page):
    expect(page.locator("[aria-busy]")).to_have_count(0)


def visit(page, route):
    page.goto(f"{page.url.partition('#')[0]}#/{route}")
    expect(page.locator(f".view.{route.partition('?')[0]}")).to_be_visible()
    settled(page)


def activate(control, key="Enter"):
    """Click a link, a button or a checkbox, or on a page without a mouse, press `key` on it."""
    settled(control.page)  # a click is lost if its button is replaced between the press and the release
    if control.page in WITHOUT_MOUSE:
        expect(control).to_be_enabled()
        control.press(key)
    else:
        control.click()


def press(scope, name):
    activate(scope.get_by_role("button", name=name, exact=True))


def submit(page, verb, **fields):
    """Fill in the open dialog, by the names of its fields."""
    for name, value in fields.items():
        page.locator(f"dialog [name={name}]").fill(value)
    press(page.locator("dialog"), verb)
    expect(page.locator("dialog")).to_have_count(0)
    settled(page)


def assert_sound(page):
    """No stored markup became an element, nothing overflows, and axe finds nothing serious."""
    settled(page)
    assert page.locator("main img, main b, dialog img, dialog b").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    if not page.evaluate("'axe' in window"):
        axe = CACHE / "npm" / "node_modules" / "axe-core" / "axe.min.js"
        need(axe.exists(), "axe-core")
        page.evaluate(axe.read_text("utf-8"))
    found = page.evaluate("axe.run({resultTypes: ['violations'], preload: false})")["violations"]
    serious = [each for each in found if each["impact"] in ("serious", "critical")]
    assert [(each["id"], each["nodes"][0]["html"]) for each in serious] == []

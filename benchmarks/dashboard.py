"""How soon the dashboard shows its first page, and the results of a search, in Chromium."""

from cases import read_set
from harness import load, load_embedded, percentiles, row, say, scratch, table

from support.browsing import chromium, running, visit

ROUNDS = 20
# Timed in the page, up to the frame after new rows arrive: Playwright's own polling would blur it.
WATCH = """
addEventListener("input", () => (window.began = performance.now()), true);
window.nextRows = () => {
  const before = document.querySelector(".row, .news");
  window.took = new Promise((resolve) => new MutationObserver((_, observer) => {
    if ([null, before].includes(document.querySelector(".row, .news"))) return;
    observer.disconnect();
    requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - (window.began ?? 0))));
  }).observe(document, {childList: true, subtree: true}));
};
nextRows();
"""


def timings(browser, machine, queries):
    """Return the milliseconds from navigation to the first cards, and from the last keystroke to the results."""
    with running(machine) as link, browser.new_page() as page:
        page.add_init_script(WATCH)
        page.goto(link)
        loads, searches = [page.evaluate("took")], []
        for _ in range(ROUNDS - 1):
            page.reload()
            loads.append(page.evaluate("took"))
        visit(page, "memories")
        for query in queries:
            page.evaluate("nextRows()")
            page.get_by_label("Search memories").fill(query)
            searches.append(page.evaluate("took"))
        return loads, searches


def dashboard(size=100_000):
    queries = [*dict.fromkeys(" ".join(memory["content"].split()[:5]) for memory in read_set("coding")[0])][:ROUNDS]
    with scratch() as empty, scratch() as full, chromium() as browser:
        say(f"loading {size:,} memories")
        load_embedded(full, size)
        # The store is kept between runs, and the first page shows only what is new.
        load(full, [{"content": f"Service {n} of the shop listens on port {7000 + n}"} for n in range(30)])
        empty.add("One memory")
        floors, _ = timings(browser, empty.with_model(), [])
        floor = percentiles(floors)[0]
        table(f"Dashboard, {size:,} memories", "first, ms", "p50, ms", "p95, ms", "p50 / first page of one memory")
        for name, times in zip(("First page", "Search"), timings(browser, full, queries)):
            median, high = percentiles(times)
            row(name, round(times[0]), round(median), round(high), median / floor)

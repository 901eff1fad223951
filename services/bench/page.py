"""Measures the dashboard in Chromium: its first screen on a large ledger, and its cost under load."""

import argparse
import http.client
import json
import os
import shutil
import signal
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from playwright.sync_api import Browser, Page, sync_playwright

EVENTS_PER_SECOND = 1000
BATCHES_PER_SECOND = 50
VISITS = 10
WEEK_US = 7 * 24 * 3600 * 10**6

# Notes, in the page, when the rows and the chart were first drawn, and each later gap between frames.
PROBE = """
window.gaps = [];
let last = performance.now();
requestAnimationFrame(function frame() {
  const now = performance.now();
  if (window.drawn) gaps.push(now - last);
  else if (document.querySelector(".rows td") && document.querySelector(".bars i")) {
    setTimeout(() => { window.drawn ??= performance.now(); });
  }
  last = now;
  requestAnimationFrame(frame);
});
"""

Json = dict[str, Any]


def report(what: str, figure: str) -> None:
    print(f"  {what:<62} {figure}", flush=True)


def call(number: int, occurred_us: int | None = None) -> list[Json]:
    """A decision and its outcome, as another gateway would publish them."""
    facts: Json = {
        "decision": "allowed",
        "server": f"server{number % 10}",
        "tool": f"tool{number % 199}",
        "class": ["read", "read", "write", "read", "destructive"][number % 5],
        "agent": f"agent{number % 13}",
        "run_id": f"run{number // 100}",
        "occurred_at": occurred_us,
    }
    content = {"arguments": {"path": f"src/file{number}.rs"}, "reason": f"call {number}"}
    outcome = {"status": "success" if number % 23 else "error", "duration_ms": number % 500}
    stream = f"call/c{number}"
    return [
        {"kind": "intent.decided", "stream": stream, "facts": facts, "content": content},
        {"kind": "tool.completed", "stream": stream, "facts": outcome},
    ]


class Node:
    def __init__(self, binary: Path, scratch: Path) -> None:
        config = scratch / "deedlog.json"
        config.write_text("{}")
        (scratch / "data-recovery").mkdir()
        self.command = [str(binary), "--data", str(scratch / "data"), "--config", str(config), "-o", "json"]

    def ask(self, *args: str) -> Json:
        answer: Json = json.loads(subprocess.check_output([*self.command, *args]))
        return answer

    def fill(self, calls: int) -> None:
        began_us = int(time.time() * 10**6) - WEEK_US
        command = [*self.command, "append"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True) as append:
            assert append.stdin
            for number in range(calls):
                events = call(number, began_us + WEEK_US * number // calls)
                append.stdin.writelines(json.dumps(event) + "\n" for event in events)
        assert append.returncode == 0, "the ledger could not be filled"
        while any(view["seq"] < 2 * calls for view in self.ask("status")["projections"]):
            time.sleep(0.2)

    def link(self) -> str:
        return str(self.ask("dashboard", "--port", "0", "--no-open")["url"])


@contextmanager
def scratch_node(binary: Path) -> Iterator[Node]:
    with tempfile.TemporaryDirectory(prefix="deedlog-bench-") as scratch:
        node = Node(binary, Path(scratch))
        try:
            yield node
        finally:
            node.ask("stop")


def visit(browser: Browser, node: Node) -> Page:
    """A browser with nothing cached follows a sign-in link."""
    page = browser.new_page(viewport={"width": 1440, "height": 900})
    page.add_init_script(PROBE)
    page.goto(node.link())
    page.locator(".bars i").first.wait_for()
    while not page.evaluate("window.drawn"):
        time.sleep(0.05)
    return page


def first_screen(browser: Browser, node: Node, calls: int) -> None:
    times = []
    for _ in range(VISITS):
        page = visit(browser, node)
        total = page.locator(".tile strong").first.inner_text()
        assert total == f"{calls:,}", f"the page counts {total} calls"
        times.append(page.evaluate("drawn"))
        page.close()
    figure = f"{statistics.median(times):.0f} ms median, {max(times):.0f} ms worst"
    report(f"from the link to rows and chart, at {2 * calls} entries", figure)


def publish(node: Node, numbers: range) -> float:
    """Appends the calls at a steady rate, and gives the rate that it reached."""
    key = node.ask("keys", "create", "load", "--role", "publisher")["key"]
    connection = http.client.HTTPConnection(node.ask("status")["listen"])
    began = time.monotonic()
    step = EVENTS_PER_SECOND // BATCHES_PER_SECOND // 2
    for index, first in enumerate(numbers[::step]):
        time.sleep(max(began + index / BATCHES_PER_SECOND - time.monotonic(), 0))
        events = [event for number in range(first, first + step) for event in call(number)]
        connection.request("POST", "/api/v1/entries", json.dumps({"events": events}), {"X-API-Key": key})
        answer = json.load(connection.getresponse())
        assert answer["success"], answer
    return 2 * len(numbers) / (time.monotonic() - began)


def under_load(browser: Browser, node: Node, calls: int, seconds: int) -> None:
    page = visit(browser, node)
    numbers = range(calls, calls + seconds * EVENTS_PER_SECOND // 2)
    devtools = page.context.new_cdp_session(page)

    def size() -> str:
        devtools.send("HeapProfiler.collectGarbage")
        heap = devtools.send("Runtime.getHeapUsage")
        nodes = devtools.send("Memory.getDOMCounters")
        return f"{heap['usedSize'] / 1e6:.1f} MB of heap, {nodes['nodes']} DOM nodes"

    def busy_seconds() -> float:
        metrics = devtools.send("Performance.getMetrics")["metrics"]
        return float(next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration"))

    devtools.send("Performance.enable", {"timeDomain": "threadTicks"})
    rates: list[float] = []
    load = threading.Thread(target=lambda: rates.append(publish(node, numbers)), daemon=True)
    load.start()
    time.sleep(seconds / 6)
    early = size()
    page.evaluate("gaps.length = 0")
    began = time.monotonic()
    busy_before = busy_seconds()
    load.join()
    ended = time.monotonic()
    busy = busy_seconds() - busy_before
    page.get_by_text(f"call {numbers[-1]}", exact=True).wait_for()
    behind = time.monotonic() - ended
    gaps = page.evaluate("gaps.splice(0)")
    report(f"published for {seconds} s", f"{rates[0]:.0f} events/s")
    tail = statistics.quantiles(gaps, n=100)[-1]
    figure = f"{statistics.median(gaps):.0f} ms median, {tail:.0f} ms p99, {max(gaps):.0f} ms worst"
    report("between frames meanwhile", figure)
    report("the page's main thread", f"{100 * busy / (ended - began):.0f}% of a core")
    report("the last call is on the page after", f"{1000 * behind:.0f} ms")
    report(f"the page after {seconds // 6} s", early)
    report(f"the page after {seconds} s", size())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="a release build of deedlog")
    parser.add_argument("--entries", type=int, default=1_000_000)
    parser.add_argument("--seconds", type=int, default=30, help="how long the load lasts")
    options = parser.parse_args()
    # So that the node is stopped, and its directory removed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    chromium = os.environ.get("CHROMIUM") or shutil.which("chromium")
    with scratch_node(options.binary) as node, sync_playwright() as playwright:
        print("page")
        node.fill(options.entries // 2)
        browser = playwright.chromium.launch(executable_path=chromium)
        first_screen(browser, node, options.entries // 2)
        under_load(browser, node, options.entries // 2, options.seconds)


if __name__ == "__main__":
    main()

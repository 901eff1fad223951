"""Measures the dashboard: its first screen on a large ledger, its cost under load, and long runs."""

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
RUN_TURNS = 100
TURN_CALLS = 50
DIFF_LINES = 50_000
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

# Scrolls as a quick wheel does, and gives the gaps between frames.
SCROLL = """async () => {
  const gaps = [];
  for (let last = performance.now(); gaps.length < 600; ) {
    scrollBy(0, 100);
    await new Promise(requestAnimationFrame);
    gaps.push(performance.now() - last);
    last = performance.now();
  }
  return gaps;
}"""

Json = dict[str, Any]


def report(what: str, figure: str) -> None:
    print(f"  {what:<62} {figure}", flush=True)


def report_frames(what: str, gaps: list[float]) -> None:
    tail = statistics.quantiles(gaps, n=100)[-1]
    report(what, f"{statistics.median(gaps):.0f} ms median, {tail:.0f} ms p99, {max(gaps):.0f} ms worst")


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

    def hook(self, event: str, run: str, folder: Path, **fields: Any) -> None:
        payload = {"hook_event_name": event, "session_id": run, "cwd": str(folder), **fields}
        subprocess.run([*self.command, "hook", "claude"], input=json.dumps(payload), text=True, check=True)

    @contextmanager
    def shell(self, run: str, folder: Path, number: int, line: str) -> Iterator[None]:
        """What is done meanwhile is this command's work."""
        call = {"tool_name": "Bash", "tool_input": {"command": line}, "tool_use_id": str(number)}
        self.hook("PreToolUse", run, folder, **call)
        yield
        self.hook("PostToolUse", run, folder, **call, tool_response={"stdout": f"line {number}\n" * 20})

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
    report_frames("between frames meanwhile", gaps)
    report("the page's main thread", f"{100 * busy / (ended - began):.0f}% of a core")
    report("the last call is on the page after", f"{1000 * behind:.0f} ms")
    report(f"the page after {seconds // 6} s", early)
    report(f"the page after {seconds} s", size())
    page.close()


def record_runs(node: Node, folder: Path) -> None:
    for number in range(RUN_TURNS * TURN_CALLS):
        if number % TURN_CALLS == 0:
            node.hook("UserPromptSubmit", "long", folder, prompt=f"Turn {number}")
        edits = number % 10 == 0
        with node.shell("long", folder, number, "./edit" if edits else f"grep -r word{number} ."):
            if edits:
                with (folder / f"file{number % 170}").open("a") as file:
                    file.write(f"line {number}\n")
    with node.shell("wide", folder, 0, "./generate"):
        (folder / "big").write_text("".join(f"line {number}\n" for number in range(DIFF_LINES)))


def long_runs(browser: Browser, node: Node) -> None:
    with tempfile.TemporaryDirectory(prefix="deedlog-bench-") as folder:
        record_runs(node, Path(folder))
        page = visit(browser, node)

        def open_until(what: str, place: str, selector: str) -> None:
            began = time.monotonic()
            page.evaluate("place => { location.hash = place }", place)
            page.locator(selector).first.wait_for()
            report(what, f"{1000 * (time.monotonic() - began):.0f} ms")

        calls = RUN_TURNS * TURN_CALLS
        open_until(f"a run of {calls} calls, until its first output", "/runs?id=long", ".output")
        report_frames("between frames, scrolling it", page.evaluate(SCROLL))
        open_until("the preview of its undo", "/runs?id=long&plan=undo", ".planned")
        open_until(f"a diff of {DIFF_LINES} lines, until its file", "/runs?id=wide&tab=files", ".file")
        page.get_by_role("button", name="big").click()
        open_until("and then until its first line", "/runs?id=wide&tab=files", ".patch ins")
        report_frames("between frames, scrolling it", page.evaluate(SCROLL))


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
        long_runs(browser, node)


if __name__ == "__main__":
    main()

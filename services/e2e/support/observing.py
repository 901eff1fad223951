"""What an operator sees of a running process: its metrics, and its log as JSON."""

import json
import re

from harness import eventually, fetch
from prometheus_client.parser import text_string_to_metric_families


class Scrape:
    """One reading of /metrics, by Prometheus's own parser."""

    def __init__(self, url, key):
        status, self.text = fetch(f"{url}/metrics", Authorization=f"Bearer {key}")
        assert status == 200, self.text
        self.families = list(text_string_to_metric_families(self.text))
        self.samples = [sample for family in self.families for sample in family.samples]

    def series(self):
        return [(sample.name, *sorted(sample.labels.items())) for sample in self.samples]

    def all(self, name, **labels):
        named = [sample for sample in self.samples if sample.name == f"deedlog_{name}"]
        return [sample for sample in named if labels.items() <= sample.labels.items()]

    def __call__(self, name, **labels):
        """The sum of the series that have these labels, or None if there is none."""
        found = self.all(name, **labels)
        return sum(sample.value for sample in found) if found else None


class Log:
    """A file for a process's standard error. Every line must be a JSON object."""

    def __init__(self, path):
        self.path = path

    def lines(self, words=""):
        lines = map(json.loads, self.path.read_text().split("\n")[:-1])
        return [line for line in lines if words in line["message"]]

    def after(self, words, action):
        """Does something, and gives the next line that has these words."""
        before = len(self.lines(words))
        action()
        return eventually(lambda: self.lines(words)[before:])[0]


def start(deedlog, command, *flags):
    """Starts `serve` or `gateway` with a JSON log. Gives its process, its URL and that log."""
    log = Log(deedlog.root / f"{command}.log")
    with log.path.open("w") as file:
        process = deedlog.spawn(
            command, "--listen", "127.0.0.1:0", "--log-format", "json", *flags, stderr=file
        )

    def listening():
        assert process.poll() is None, log.path.read_text()
        return log.lines("listening on")

    return process, re.search(r"http\S+", eventually(listening)[0]["message"])[0], log


def start_gateway(deedlog, ledger_url):
    """The same for a gateway node, with a data directory of its own."""
    deedlog.env["DEEDLOG_KEY"] = deedlog.key("edge", "gateway")
    started = start(deedlog, "gateway", "--url", ledger_url, "--data", deedlog.root / "edge")
    del deedlog.env["DEEDLOG_KEY"]
    return started

"""How each row of docs/limits.md is tried. A trial is a function of a node and a size."""

import re
from dataclasses import dataclass

import pytest
from harness import ROOT

KIB = 1024
MIB = 1024 * 1024
TRIALS = {}


class Refused(Exception):
    """It holds the product's own words."""


def page():
    """The limit of each row, as the page states it."""
    rows = re.findall(r"^\| (.+?) \| (.+?) \|", (ROOT / "docs/limits.md").read_text(), re.M)
    sizes = {what: re.match(r"([\d,]+)( KiB| MiB)?", most) for what, most in rows if what != "what"}
    units = {None: 1, " KiB": KIB, " MiB": MIB}
    return {what: int(size[1].replace(",", "")) * units[size[2]] for what, size in sizes.items()}


@dataclass
class refuses:
    """The trial works at the limit, and just beyond it is refused in words that match `says`.

    Where the limit itself takes too long to reach in a debug build, `works` is ten times the usual
    size, or more. `slack` allows for an envelope. `far` is refused too, within the cap on memory."""

    what: str
    says: str
    works: int | None = None
    slack: int = 0
    far: int | None = None

    def __call__(self, trial):
        def run(node, most):
            trial(node, self.works or most - self.slack)
            for size in filter(None, [most + self.slack + 1, self.far]):
                with pytest.raises(Refused, match=self.says):
                    trial(node, size)

        TRIALS[self.what] = run
        return trial


def keeps(what):
    """The trial offers one more than the limit, and gives how many were kept."""

    def register(trial):
        def run(node, most):
            kept = trial(node, most + 1)
            assert kept == most, f"{kept} were kept, not {most}"

        TRIALS[what] = run
        return trial

    return register


def elsewhere(what, file, test):
    """Another test tries it."""

    def run(*_):
        assert re.search(rf"(def|fn) {test}\(", (ROOT / file).read_text())

    TRIALS[what] = run

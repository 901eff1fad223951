"""An I/O error, and a kill, at each file system call of a job. `--faults 0` tries them all."""

import re
import shutil
import subprocess

import pytest
from canary import holders
from harness import BINARY, eventually
from ordeal import Gone, Ordeal, Refused, assert_advises
from syscalls import Strace

# They run the same code as the activity view.
OTHER_VIEWS = "keys|memory|oversight|runs"


@pytest.fixture
def ordeal(deedlog, pytestconfig):
    return Ordeal(deedlog, pytestconfig)


def survive(*steps):
    """Takes each step, whatever came of the one before. Gives the worst that happened."""
    outcome = "unharmed"
    for step in steps:
        try:
            step()
        except Refused as refusal:
            assert_advises(str(refusal))
            outcome = "refused"
        except Gone:
            return "killed"
    return outcome


def sweep(ordeal, job, launched=False, only=""):
    """Runs `job` once to list its calls, and then once for each fault."""
    root = ordeal.deedlog.root
    wanted = re.compile(rf"{re.escape(str(root))}/(data|backup)(?!/projections/({OTHER_VIEWS})(/|$))")
    ordeal.reset()
    listing = Strace(root / "listing")
    assert job(listing) == "unharmed"

    def attempt(fault):
        strace = Strace(root / "trace", fault)
        try:
            outcome = job(strace)
        except AssertionError:
            if strace.strayed():
                return "missed"
            raise
        assert outcome != "killed" or fault.action == "signal=KILL", "an I/O error ended the process"
        # Threads race, so a listed call does not always come again.
        return "missed" if outcome == "unharmed" and not strace.injected() else outcome

    faults = listing.faults(wanted, launched)
    faults = [fault for fault in faults if re.match(only, f"{fault.action} {fault.syscall} {fault.path}")]
    outcomes = ordeal.sweep(job.__name__, faults, attempt)
    assert outcomes
    assert outcomes.count("missed") <= max(3, len(outcomes) // 3) and set(outcomes) != {"missed"}


def test_the_first_start(ordeal):
    def first_start(strace):
        shutil.rmtree(ordeal.data)
        with ordeal.node(strace.wrapper()) as node:
            outcome = survive(node.ready)
        with ordeal.node().ready():
            assert ordeal.deedlog.append([{"kind": "custom.note"}])["appended"] == 1
        assert ordeal.deedlog.json("verify")["ok"]
        return outcome

    sweep(ordeal, first_start, launched=True)


def test_a_start_after_a_crash(ordeal):
    def start(strace):
        with ordeal.node(strace.wrapper()) as node:
            outcome = survive(node.ready)
            if outcome == "unharmed" and strace.fault:
                outcome = survive(lambda: ordeal.assert_whole(node))
        ordeal.assert_recovers()
        return outcome

    sweep(ordeal, start, launched=True)


def test_appends_and_calls(ordeal):
    def append(strace):
        with ordeal.node().ready() as node, strace.attached(node.process.pid, "ledger-writer"):
            outcome = survive(*[lambda: ordeal.tally.append(node), lambda: ordeal.tally.call(node)] * 2)
        ordeal.assert_recovers()
        return outcome

    sweep(ordeal, append)


def test_a_checkpoint(ordeal):
    def await_signer(node):
        """It tries again after an error."""
        status = node.ask("status")
        return status["signed"] == status["size"]

    def checkpoint(strace):
        with ordeal.node().ready() as node:
            ordeal.tally.call(node)
            node.ask("checkpoint")
            with strace.attached(node.process.pid, "ledger-signer"):
                steps = lambda: ordeal.tally.append(node), lambda: eventually(lambda: await_signer(node))
                outcome = survive(*steps)
        ordeal.assert_recovers()
        assert not list(ordeal.data.glob(".*")), "a half-written file stays"
        return outcome

    sweep(ordeal, checkpoint)


@pytest.mark.parametrize(
    "only",
    ["", r"error=EIO unlink .*/ledger/.*\.sst$", r"\S+ fdatasync .*/memory-search$"],
    ids=["anywhere", "deleting_a_table", "committing_the_index"],
)
def test_an_erasure(ordeal, only):
    request = {"target": {"memory_id": ordeal.secret}, "reason": "asked"}
    # The index keeps its words in a form that no search of its bytes finds, so its files must go.
    segments = list(ordeal.data.glob("projections/memory-search/*.term"))
    assert segments and holders(ordeal.data) == {"ledger"}

    def ask(node):
        owed = node.ask("erase", request)["owed"]
        if owed:
            raise Refused(f"{owed} The node will try again")
        assert not holders(ordeal.data), "the erasure is acknowledged, and the ledger holds the words"
        assert not any(file.exists() for file in segments), "it is acknowledged, and the index holds them"

    def erase(strace):
        with ordeal.node().ready() as node:
            ordeal.assert_whole(node)
            ordeal.tally.call(node)
            node.ask("checkpoint")
            with strace.attached(node.process.pid):
                outcome = survive(lambda: ask(node))
        with ordeal.node().ready() as node:
            ordeal.assert_whole(node)
            if any(entry["kind"] == "ledger.erased" for entry in node.entries()):
                eventually(lambda: node.ask("status")["erasures_owed"] == 0)
                assert not holders(ordeal.data) and not any(file.exists() for file in segments)
            else:
                assert outcome != "unharmed"
                ask(node)
        assert ordeal.deedlog.json("verify")["ok"]
        return outcome

    sweep(ordeal, erase, only=only)


def run(ordeal, strace, *args):
    done = subprocess.run(
        [*strace.wrapper(), BINARY, *args], env=ordeal.deedlog.env, capture_output=True, text=True
    )
    if done.returncode:
        raise Gone() if done.returncode == -9 else Refused(done.stderr)


def test_a_backup(ordeal):
    deedlog, to = ordeal.deedlog, ordeal.deedlog.root / "backup"

    def backup(strace):
        shutil.rmtree(to, ignore_errors=True)
        outcome = survive(lambda: run(ordeal, strace, "backup", "--to", to))
        assert contents(ordeal.data) == contents(ordeal.saved), "the original was changed"
        shutil.rmtree(ordeal.data)
        restored = deedlog.run("restore", "--from", to, "-o", "json", status=None)
        if restored.returncode == 0:
            ordeal.assert_recovers()
        else:
            assert outcome != "unharmed", f"a backup was reported, and: {restored.stderr}"
            assert not ordeal.data.exists()
        return outcome

    sweep(ordeal, backup, launched=True)


def test_a_restore(ordeal):
    deedlog, source = ordeal.deedlog, ordeal.deedlog.root / "source"
    first_key = deedlog.json("backup", "--to", source)["verifier_key"]

    def restore(strace):
        shutil.rmtree(ordeal.data)
        outcome = survive(lambda: run(ordeal, strace, "restore", "--from", source))
        if (ordeal.data / "UNFINISHED").exists():
            assert outcome != "unharmed"
            assert "has not finished" in deedlog.run("log", status=3).stderr
        elif outcome == "unharmed" or list(ordeal.data.glob("*")):
            ordeal.assert_recovers()
            assert deedlog.json("verify")["verifier_key"] != first_key
        return outcome

    sweep(ordeal, restore, launched=True)


def contents(folder):
    return {file.relative_to(folder): file.read_bytes() for file in folder.rglob("*") if file.is_file()}

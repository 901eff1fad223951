"""An I/O error, and a kill, at each file system call of a job. `--faults 0` tries them all."""

import re
import shutil
import subprocess

import pytest
from canary import holders
from fault_rig import FaultRig, Gone, Refused, assert_advises
from harness import BINARY, eventually
from syscalls import Strace

# They run the same code as the activity view.
OTHER_VIEWS = "keys|memory|oversight|runs"


@pytest.fixture
def rig(deedlog, pytestconfig):
    return FaultRig(deedlog, pytestconfig)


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


def sweep(rig, job, launched=False, only=""):
    """Runs `job` once to list its calls, and then once for each fault."""
    root = rig.deedlog.root
    wanted = re.compile(rf"{re.escape(str(root))}/(data|backup)(?!/projections/({OTHER_VIEWS})(/|$))")
    rig.reset()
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
    outcomes = rig.sweep(job.__name__, faults, attempt)
    assert outcomes
    assert outcomes.count("missed") <= max(3, len(outcomes) // 3) and set(outcomes) != {"missed"}


def test_the_first_start(rig):
    def first_start(strace):
        shutil.rmtree(rig.data)
        with rig.node(strace.wrapper()) as node:
            outcome = survive(node.ready)
        with rig.node().ready():
            assert rig.deedlog.append([{"kind": "custom.note"}])["appended"] == 1
        assert rig.deedlog.json("verify")["ok"]
        return outcome

    sweep(rig, first_start, launched=True)


def test_a_start_after_a_crash(rig):
    def start(strace):
        with rig.node(strace.wrapper()) as node:
            outcome = survive(node.ready)
            if outcome == "unharmed" and strace.fault:
                outcome = survive(lambda: rig.assert_whole(node))
        rig.assert_recovers()
        return outcome

    sweep(rig, start, launched=True)


def test_appends_and_calls(rig):
    def append(strace):
        with rig.node().ready() as node, strace.attached(node.process.pid, "ledger-writer"):
            outcome = survive(*[lambda: rig.tally.append(node), lambda: rig.tally.call(node)] * 2)
        rig.assert_recovers()
        return outcome

    sweep(rig, append)


def test_a_checkpoint(rig):
    def await_signer(node):
        """It tries again after an error."""
        status = node.ask("status")
        return status["signed"] == status["size"]

    def checkpoint(strace):
        with rig.node().ready() as node:
            rig.tally.call(node)
            node.ask("checkpoint")
            with strace.attached(node.process.pid, "ledger-signer"):
                steps = lambda: rig.tally.append(node), lambda: eventually(lambda: await_signer(node))
                outcome = survive(*steps)
        # The node that recovers is killed in its turn, and may leave one of its own.
        half_written = list(rig.data.glob(".*"))
        rig.assert_recovers()
        assert not any(file.exists() for file in half_written), "a half-written file stays"
        return outcome

    sweep(rig, checkpoint)


@pytest.mark.parametrize(
    "only",
    ["", r"error=EIO unlink .*/ledger/.*\.sst$", r"\S+ fdatasync .*/memory-search$"],
    ids=["anywhere", "deleting_a_table", "committing_the_index"],
)
def test_an_erasure(rig, only):
    request = {"target": {"memory_id": rig.secret}, "reason": "asked"}
    # The index keeps its words in a form that no search of its bytes finds, so its files must go.
    segments = list(rig.data.glob("projections/memory-search/*.term"))
    assert segments and holders(rig.data) == {"ledger"}

    def ask(node):
        owed = node.ask("erase", request)["owed"]
        if owed:
            raise Refused(f"{owed} The node will try again")
        assert not holders(rig.data), "the erasure is acknowledged, and the ledger holds the words"
        assert not any(file.exists() for file in segments), "it is acknowledged, and the index holds them"

    def erase(strace):
        with rig.node().ready() as node:
            rig.assert_whole(node)
            rig.tally.call(node)
            node.ask("checkpoint")
            with strace.attached(node.process.pid):
                outcome = survive(lambda: ask(node))
        with rig.node().ready() as node:
            rig.assert_whole(node)
            if any(entry["kind"] == "ledger.erased" for entry in node.entries()):
                eventually(lambda: node.ask("status")["erasures_owed"] == 0)
                assert not holders(rig.data) and not any(file.exists() for file in segments)
            else:
                assert outcome != "unharmed"
                ask(node)
        assert rig.deedlog.json("verify")["ok"]
        return outcome

    sweep(rig, erase, only=only)


def run(rig, strace, *args):
    done = subprocess.run(
        [*strace.wrapper(), BINARY, *args], env=rig.deedlog.env, capture_output=True, text=True
    )
    if done.returncode:
        raise Gone() if done.returncode == -9 else Refused(done.stderr)


def test_a_backup(rig):
    deedlog = rig.deedlog
    to = rig.deedlog.root / "backup"

    def backup(strace):
        shutil.rmtree(to, ignore_errors=True)
        outcome = survive(lambda: run(rig, strace, "backup", "--to", to))
        assert contents(rig.data) == contents(rig.saved), "the original was changed"
        shutil.rmtree(rig.data)
        restored = deedlog.run("restore", "--from", to, "-o", "json", status=None)
        if restored.returncode == 0:
            rig.assert_recovers()
        else:
            assert outcome != "unharmed", f"a backup was reported, and: {restored.stderr}"
            assert not rig.data.exists()
        return outcome

    sweep(rig, backup, launched=True)


def test_a_restore(rig):
    deedlog = rig.deedlog
    source = rig.deedlog.root / "source"
    first_key = deedlog.json("backup", "--to", source)["verifier_key"]

    def restore(strace):
        shutil.rmtree(rig.data)
        outcome = survive(lambda: run(rig, strace, "restore", "--from", source))
        if (rig.data / "UNFINISHED").exists():
            assert outcome != "unharmed"
            assert "has not finished" in deedlog.run("log", status=3).stderr
        elif outcome == "unharmed" or list(rig.data.glob("*")):
            rig.assert_recovers()
            assert deedlog.json("verify")["verifier_key"] != first_key
        return outcome

    sweep(rig, restore, launched=True)


def contents(folder):
    return {file.relative_to(folder): file.read_bytes() for file in folder.rglob("*") if file.is_file()}

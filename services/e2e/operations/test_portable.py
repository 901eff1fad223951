"""The paths that macOS takes, taken on Linux."""

from harness import notes
from syscalls import Fault, Strace
from workspace import Agent, picture


def test_files_are_recorded_and_undone_in_a_deep_folder_without_proc(machine):
    machine.data = machine.home / ("deep" * 40)
    machine.env |= {"DEEDLOG_PORTABLE": "1", "DEEDLOG_DATA": str(machine.data)}
    (machine.project / "plan.txt").write_text("Friday")
    before = picture(machine.project)
    machine.launcher = Strace(trace := machine.root / "trace").wrapper()
    machine.rows()
    Agent(machine).shell("mkdir src && mv plan.txt src/ && echo Monday >src/plan.txt")
    assert "node.build" in (calls := trace.read_text()) and "/proc/self/fd" not in calls
    machine.run("undo", "--apply")
    assert picture(machine.project) == before
    machine.run("verify")


def test_an_append_waits_for_the_full_sync(deedlog):
    deedlog.env["DEEDLOG_PORTABLE"] = "1"
    node, _ = deedlog.serve()
    deedlog.append(notes(1))
    fault = Fault("error=EIO", "fsync", 1, str(deedlog.data / "ledger"), False)
    with Strace(deedlog.root / "trace", fault).attached(node.pid):
        refused = deedlog.run("append", stdin='{"kind":"custom.note"}\n', status=None)
    assert refused.returncode != 0 and "Input/output error" in refused.stderr

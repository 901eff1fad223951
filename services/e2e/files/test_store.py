"""The store keeps within its caps, follows erasures and holds, and goes into a backup."""

import json
import os

from canary import CANARY, erase, holders, refusal
from harness import eventually
from hooks import Machine
from workspace import Agent, picture, query, sh, store, verdicts

MB = 1_000_000


def sealed_copies(machine):
    return {body for (body,) in query(machine, "SELECT body FROM objects")}


def on_disk(machine, bodies):
    stored = b"".join(path.read_bytes() for path in machine.data.glob("files/*"))
    return {body for body in bodies if body in stored}


def test_erasure_removes_a_calls_files_unless_another_needs_them(machine):
    sh(machine, f"echo {CANARY} | tee {CANARY} untouched; echo only-first > first; echo shared | tee a b")
    agent = Agent(machine)
    agent.shell("rm first a")
    agent.shell("rm b")
    assert not holders(machine.data / "files")
    copies = sealed_copies(machine)
    assert len(copies) == 3

    hold = machine.json("holds", "add", "--run", agent.id, "--reason", "a case")
    assert "hold" in refusal(machine, "--run", agent.id) and on_disk(machine, copies) == copies
    machine.run("holds", "release", hold["id"])
    erase(machine, "--call", machine.story()[0]["id"])
    assert len(on_disk(machine, copies)) == 2
    plan = machine.json("undo", "--apply", status=1)
    assert [step["reason"] for step in plan["steps"]] == [None, "erased"] and verdicts(plan) == {
        "b": "undone"
    }
    erase(machine, "--run", agent.id)
    assert not on_disk(machine, copies) and not query(machine, "SELECT * FROM folders")

    Agent(machine).shell("rm untouched")
    machine.run("undo", "--apply")
    assert (machine.project / "untouched").read_text() == f"{CANARY}\n"
    machine.assert_replays()


def test_what_an_erasure_took_from_the_snapshot_is_stored_again_for_the_next_call(machine):
    first, second = Agent(machine), Agent(machine)
    second.shell("touch keeps-the-snapshot")
    first.shell("echo written > file")
    erase(machine, "--run", first.id)
    second.shell("rm file")
    machine.run("undo", "--run", second.id, "--apply")
    assert (machine.project / "file").read_text() == "written\n"


def test_retention_removes_them_too(machine):
    machine.configure(retention={"max_age": "2s"})
    sh(machine, "echo old > file")
    Agent(machine).shell("rm file")
    eventually(lambda: not sealed_copies(machine))


def test_on_a_teams_ledger_files_stay_on_the_machine_which_erases_when_it_next_connects(machine, tmp_path):
    url = machine.serve()[1]
    laptop = Machine(tmp_path / "laptop")
    laptop.env["DEEDLOG_KEY"] = machine.key("ana", "agent")
    sh(laptop, "echo old > file")
    agent = Agent(laptop, "--url", url)
    agent.shell("echo new > file")
    assert not (machine.data / "files").exists() and not (laptop.data / "ledger").exists()
    [step] = machine.json("undo", "--run", agent.id, "--apply", status=1)["steps"]
    assert step["reason"] == "other_machine"
    assert "agent's machine" in machine.run("diff", "--run", agent.id, status=1).stderr
    stranger = {"DEEDLOG_KEY": machine.key("bo", "agent")}
    laptop.run("undo", "--run", agent.id, "--apply", "--url", url, env=stranger, status=1)
    viewer = {"DEEDLOG_KEY": machine.key("vi", "viewer")}
    assert "shop" not in machine.run("undo", "--run", agent.id, "--url", url, "-o", "json", env=viewer).stdout

    assert "+new" in laptop.run("diff", "--url", url).stdout
    laptop.run("undo", "--apply", "--url", url)
    assert (laptop.project / "file").read_text() == "old\n"
    assert machine.json("runs", "show", agent.id)["run"]["undo_state"] == "undone"

    copies = sealed_copies(laptop)
    [listed] = erase(machine, "--run", agent.id)["later"]
    assert "ana's machine" in listed and machine.json("status")["still_owing"] == [listed]
    assert on_disk(laptop, copies)
    Agent(laptop, "--url", url).session.send("start")
    assert not on_disk(laptop, copies) and not machine.json("status")["still_owing"]


def test_a_backup_takes_the_files_and_a_restore_repeats_their_erasure(machine, tmp_path):
    sh(machine, "echo kept > kept; echo erased > erased")
    kept, erased = Agent(machine), Agent(machine)
    kept.shell("rm kept")
    erased.shell("rm erased")
    machine.run("backup", "--to", tmp_path / "backup")
    erase(machine, "--run", erased.id)
    machine.run("stop")
    machine.data.rename(tmp_path / "lost")
    machine.run("restore", "--from", tmp_path / "backup")
    machine.run("undo", "--run", kept.id, "--apply")
    assert picture(machine.project).keys() == {"kept"}
    eventually(lambda: len(sealed_copies(machine)) == 1)


def test_the_oldest_runs_go_first_on_record_but_never_one_on_hold(machine):
    machine.configure(snapshots={"max_store_mb": 5})
    runs = [Agent(machine) for _ in range(7)]
    for number, agent in enumerate(runs):
        (machine.project / f"{number}.bin").write_bytes(os.urandom(MB))
        agent.shell(f"rm {number}.bin")
        if number == 0:
            machine.run("holds", "add", "--run", agent.id, "--reason", "a case")
        assert machine.json("status")["snapshots"]["used_bytes"] <= 5 * MB
    assert store(machine).stat().st_size <= 5 * MB
    dropped = [entry["facts"]["run_id"] for entry in machine.entries() if entry["kind"] == "files.dropped"]
    assert dropped and dropped == [agent.id for agent in runs[1 : 1 + len(dropped)]]
    for number, agent in enumerate(runs):
        plan = machine.json("undo", "--run", agent.id, status=None)
        assert verdicts(plan) == {f"{number}.bin": "no_snapshot" if agent.id in dropped else "ready"}


def test_what_is_over_a_cap_is_left_out_and_named_and_stops_no_call(machine):
    machine.configure(snapshots={"max_file_mb": 2, "max_store_mb": 1})
    sh(machine, "truncate -s 3M large gone; head -c 1500000 /dev/urandom > unstored; echo 1 > small")
    agent = Agent(machine)
    assert agent.session.denial(call := agent.session.shell("./tidy")) is None
    status = machine.run("status").stdout
    assert "and 1 more: it is over snapshots.max_file_mb" in status and "snapshots.max_store_mb" in status
    sh(machine, "mv large moved; rm gone small unstored")
    agent.session.finish(call)
    plan = machine.json("undo", "--apply", status=1)
    assert verdicts(plan) == dict.fromkeys(["gone", "unstored"], "no_snapshot") | dict.fromkeys(
        ["large", "moved", "small"], "undone"
    )
    assert sorted(picture(machine.project)) == ["large", "small"]


def test_a_snapshot_that_runs_out_of_time_says_so_and_takes_nothing_for_new(machine):
    sh(machine, "mkdir src; echo mine > src/file")
    machine.configure(snapshots={"max_seconds": 1e-9})
    agent = Agent(machine)
    with agent.calling(agent.session.shell("make")):
        assert "snapshots.max_seconds" in machine.run("status").stdout
        machine.configure()
    [step] = machine.json("undo", "--apply", status=1)["steps"]
    assert "snapshots.max_seconds" in step["message"] and (machine.project / "src/file").exists()


def test_a_home_folder_is_not_taken_whole_but_its_edits_are(machine):
    sh(machine, "echo private > ../diary; echo old > ../notes")
    agent = Agent(machine, folder=machine.home)
    agent.shell("touch made")
    assert not sealed_copies(machine) and "not taken whole" in machine.run("status").stdout
    agent.write("notes", "new")
    edit, command = machine.json("undo", "--run", agent.id, "--apply", status=1)["steps"]
    assert (edit["status"], command["reason"]) == ("undone", "no_snapshot") and "home folder" in command[
        "message"
    ]


def test_a_broken_store_or_none_stops_no_call_and_the_plan_says_so(machine):
    agent = Agent(machine)
    agent.shell("touch one")
    for path in machine.data.glob("files/*.db*"):
        path.write_bytes(os.urandom(8192))
    agent.shell("touch two")
    assert "SNAPSHOTS FAIL" in machine.run("status").stdout
    (machine.data / "files").rename(machine.root / "broken")
    machine.configure(snapshots={"enabled": False})
    agent.shell("touch three")
    steps = machine.json("undo", "--apply", status=1)["steps"]
    assert [step["reason"] for step in steps] == ["no_snapshot", "no_snapshot", "other_machine"]
    assert not (machine.data / "files").exists()


def test_a_data_directory_in_the_workspace_is_not_taken(machine):
    machine.data = machine.project / "record"
    machine.env["DEEDLOG_DATA"] = str(machine.data)
    Agent(machine).shell("touch made")
    assert verdicts(machine.json("undo", "--apply")) == {"made": "undone"}
    assert "record" not in json.dumps(
        [entry["content"]["files"] for entry in machine.entries() if "count" in entry["facts"]]
    )

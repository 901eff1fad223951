"""What a coding agent did to its folder is taken back exactly, and nobody else's work is."""

import os

import pytest
from hooks import TOKEN
from workspace import GIT, TREE, Agent, picture, query, sh, verdicts, without_roots_powers

LINES = "".join(f"line {number}\n" for number in range(1, 21))


@pytest.mark.parametrize(
    "command",
    [
        "chmod u+w locked; rm -rf ./* .env",
        "sed -i s/1/one/ src/a.txt .env; printf x | dd of=blob.bin bs=1 seek=150000 conv=notrunc",
        "mv src lib; mv run.sh lib/deep; mv bad* $'worse\\xfe'; mv link lib",
        "chmod 644 run.sh; chmod 700 src locked; chmod 4755 blob.bin",
        "mkdir -p new/er/est; echo new > new/er/file; ln -s new to-new; rmdir empty",
        "rm link run.sh; echo file > link; ln -s blob.bin run.sh; ln -sfn empty dangling",
        "rm -r src run.sh; echo file > src; mkdir run.sh; echo in > run.sh/file",
        "rm -r src; ln -s .. src",
        "mv run.sh swap; mv blob.bin run.sh; mv swap blob.bin",
        "touch -r src/a.txt ../time; printf 9 | dd of=src/a.txt conv=notrunc; touch -r ../time src/a.txt",
        "echo src/ >> .gitignore; echo changed > src/a.txt; rm src/latin1",
        "echo changed > locked/file; chmod u+w locked; touch locked/new; chmod u-w locked",
        "chmod 000 run.sh src; chmod 644 empty",
        "chmod u+w locked; rm -rf $PWD",
    ],
)
def test_a_command_is_undone_and_redone_exactly(machine, command):
    machine.configure(hooks={"guards": False})
    sh(machine, TREE + "rmdir .git")
    before = picture(machine.project)
    agent = Agent(machine)
    without_roots_powers(machine)
    agent.shell(command)
    after = picture(machine.project)
    assert after != before

    def undo(*flags):
        return machine.json("undo", "--run", agent.id, *flags, cwd=machine.home)

    [step] = undo()["steps"]
    assert step["status"] == "ready" and "changed during this command" in step["message"]
    assert picture(machine.project) == after
    for _ in range(2):
        assert undo("--apply")["steps"][0]["status"] == "undone" and picture(machine.project) == before
        assert machine.json("runs", "show", agent.id, cwd=machine.home)["run"]["undo_state"] == "undone"
        assert (
            undo("--redo", "--apply")["steps"][0]["status"] == "redone" and picture(machine.project) == after
        )
    machine.project.mkdir(exist_ok=True)
    machine.assert_replays()


def test_a_persons_edits_are_merged_and_a_collision_is_left_until_forced(machine):
    for name in ["merged", "collides", "moved", "theirs"]:
        (machine.project / name).write_text(LINES)
    agent = Agent(machine)
    agent.shell("sed -i 's/^line 5$/agent/' merged collides moved; echo new > made; echo new > adopted")
    sh(machine, "echo between >> theirs; sed -i 's/^line 6$/person/' merged")
    agent.shell("mv moved renamed; mkdir made-folder; echo again >> merged")
    sh(
        machine,
        "sed -i s/agent/mine/ collides; echo mine | tee -a renamed adopted made-folder/mine",
    )
    sh(machine, "chmod 600 merged")
    theirs = picture(machine.project)

    plan = machine.json("undo", "--apply", status=1)
    assert verdicts(plan) == {
        **dict.fromkeys(["collides", "adopted"], "changed_since"),
        **dict.fromkeys(["merged", "moved", "renamed", "made"], "undone"),
        "made-folder": "skipped",
    }
    expected = {
        name: theirs[name] for name in ["collides", "adopted", "theirs", "made-folder", "made-folder/mine"]
    }
    expected["merged"] = (0o100600, LINES.replace("line 6", "person").encode())
    expected["moved"] = (theirs["renamed"][0], (LINES + "mine\n").encode())
    assert picture(machine.project) == expected
    assert "collides" in machine.run("undo", "--apply", status=1).stdout

    machine.run("undo", "--apply", "--force")
    assert (machine.project / "collides").read_text() == LINES and not (machine.project / "adopted").exists()
    machine.run("undo", "--redo", "--apply")
    assert picture(machine.project) == theirs


def test_a_turn_a_call_or_a_file_is_undone_alone(machine):
    sh(machine, "mkdir docs; seq 20 > list; echo old | tee docs/a docs/b")
    before = picture(machine.project)
    agent = Agent(machine)
    agent.prompt("First")
    agent.shell("sed -i 2d list; rm -r docs")
    agent.prompt("Second")
    agent.shell("echo 21 >> list")
    agent.write("new/notes", "notes")

    machine.run("undo", "--file", "docs/a", "--apply")
    assert os.listdir(machine.project / "docs") == ["a"]
    machine.run("undo", "--run", agent.id[:8], "--turn", 1, "--apply")
    assert (machine.project / "list").read_text() == sh(machine, "seq 21")
    machine.run("undo", "--call", machine.story()[2]["id"], "--apply")
    assert not (machine.project / "new").exists()
    assert machine.json("runs", "show", "last")["run"]["undo_state"] == "partial"
    machine.run("undo", "--apply")
    assert picture(machine.project) == before
    machine.run("undo", "--turn", 2, "--redo", "--apply")
    assert picture(machine.project).keys() - before.keys() == {"new", "new/notes"}
    assert "has no turn 3; it has 2" in machine.run("undo", "--turn", 3, status=1).stderr
    assert (
        "and not of"
        in machine.run("diff", "--run", "other", "--call", machine.story()[0]["id"], status=2).stderr
    )
    assert [row["id"] for row in machine.story("--file", "list")] == [
        row["id"] for row in machine.story()[:2]
    ]


def test_an_edit_owns_only_what_it_names_also_outside_and_through_a_link(machine):
    sh(machine, "echo rules > AGENTS.md; ln -s AGENTS.md CLAUDE.md; echo outer > ../outer")
    agent = Agent(machine)
    with agent.calling(agent.session.call("Edit", {"file_path": "CLAUDE.md"})):
        sh(machine, "echo changed > CLAUDE.md; echo mine > saved")
    agent.write("../outer", "changed")
    agent.write(".git/config", "changed")
    plan = machine.json("undo", "--apply")
    assert verdicts(plan) == {"AGENTS.md": "undone", "outer": "undone", "config": "skipped"}
    assert sh(machine, "cat CLAUDE.md saved ../outer .git/config") == "rules\nmine\nouter\nchanged"


def test_calls_that_overlap_say_so_and_an_edit_keeps_its_own_file(machine):
    ours, other = Agent(machine), Agent(machine)
    with ours.calling(ours.session.shell("make")):
        sh(machine, "echo 1 > built")
        other.write("edited", "1")
        with other.calling(other.session.shell("make test")):
            sh(machine, "echo 1 > either")
    plan = machine.json("undo", "--run", ours.id, "--apply")
    assert "cannot be told apart" in plan["steps"][0]["message"]
    assert picture(machine.project).keys() == {"edited"}
    assert verdicts(machine.json("undo", "--run", other.id, "--apply")) == {
        "edited": "undone",
        "either": "undone",
    }
    lists = [entry["facts"] for entry in machine.entries() if entry["facts"].get("by") == "call"]
    assert [len(facts["overlaps"]) for facts in lists] == [1, 1, 2]


def test_a_command_that_failed_is_undone_and_one_whose_end_is_unknown_only_by_force(machine):
    agent = Agent(machine)
    failing = agent.session.shell("touch half; false")
    agent.session.denial(failing)
    sh(machine, "touch half")
    agent.session.send("PostToolUseFailure", **failing, error="Exit code 1")
    agent.session.denial(agent.session.shell("make"))
    sh(machine, "echo mine > written-over-lunch")
    agent.prompt("I am back")
    plan = machine.json("undo", "--apply", status=1)
    assert verdicts(plan) == {"half": "undone", "written-over-lunch": "outcome_unknown"}
    machine.run("undo", "--apply", "--force")
    assert not picture(machine.project)


@pytest.mark.parametrize("agrees", [True, False])
def test_a_held_command_owns_changes_only_if_it_runs(machine, agrees):
    machine.configure(approval={"require_for": ["destructive"]})
    sh(machine, "echo 1 > file")
    agent = Agent(machine)
    call = agent.session.shell("rm file")
    assert agent.session.send("before", **call)["hookSpecificOutput"]["permissionDecision"] == "ask"
    sh(machine, "rm file")
    if agrees:
        agent.session.finish(call)
    agent.session.send("stop")
    machine.run("undo", "--run", agent.id, "--apply")
    assert (machine.project / "file").exists() == agrees == bool(machine.rows("--file", "file"))


def test_nothing_is_written_through_a_link_that_has_appeared_since(machine):
    sh(
        machine,
        "mkdir src ../elsewhere; echo old | tee src/gone file; echo theirs | tee ../elsewhere/made ../target",
    )
    Agent(machine).shell("rm src/gone; echo theirs > src/made; echo new > file")
    sh(machine, "rm -r src file; ln -s ../elsewhere src; ln -s ../target file")
    plan = machine.json("undo", "--apply", "--force", status=1)
    assert verdicts(plan) == {"gone": "through_link", "made": "through_link", "file": "undone"}
    assert sh(machine, "ls ../elsewhere; cat ../target file") == "made\ntheirs\nold\n"


def test_what_git_ignores_is_left_out_and_never_taken_for_new(machine):
    sh(
        machine,
        TREE + "mkdir -p build app/build; echo 1 | tee build/o app/build/o; truncate -s 2M a.iso b.iso",
    )
    sh(machine, f"{GIT} init -q app; echo download > ../report.pdf; sleep 0.1")
    agent = Agent(machine)
    agent.shell("rm a.iso .env; echo 2 > build/o; mv app moved")
    agent.shell(": > .gitignore; mv ../report.pdf .")
    plan = machine.json("undo", "--apply", status=1)
    assert verdicts(plan).items() >= {"a.iso": "skipped", ".env": "undone", "report.pdf": "moved_in"}.items()
    assert sh(machine, "cat .env build/o app/build/o report.pdf; ls *.iso") == "A=1\n2\n1\ndownload\nb.iso\n"
    assert (machine.project / "app/.git/HEAD").exists() and not (machine.project / "moved").exists()


@pytest.mark.parametrize(
    "move", ["commit -qam next", "checkout -qb other; {git} commit -qam next", "checkout -q --detach"]
)
def test_git_is_never_written_and_the_printed_command_moves_head_back(machine, move):
    sh(machine, f"echo 1 > file; {GIT} init -q; git add .; {GIT} commit -qm first; git pack-refs --all")
    where = "git symbolic-ref HEAD; git rev-parse HEAD; git status --short"
    before = sh(machine, where)
    Agent(machine).shell(f"echo 2 > file; {GIT} {move.format(git=GIT)}")
    repository = picture(machine.project / ".git")
    [head] = machine.json("undo", "--apply")["unreached"]
    assert picture(machine.project / ".git") == repository
    sh(machine, head.split("To move it back: ")[1])
    assert sh(machine, where) == before


def test_the_plan_lists_what_no_undo_reaches(machine):
    machine.configure(hooks={"guards": False})
    agent = Agent(machine)
    agent.shell(
        "touch made", said=f"touch made ~/made /etc/made; git push origin main; curl -d {TOKEN} localhost"
    )
    agent.shell("true", said="cd ..; rm -r other; cat /etc/hosts > /dev/null")
    with agent.calling(agent.session.call("mcp__tracker__create_issue", {})):
        pass
    plan = machine.json("undo", "--apply")
    assert [step["reason"] or step["status"] for step in plan["steps"]] == [
        "no_inverse",
        "no_inverse",
        "undone",
    ]
    assert "what else it did is not undone" in plan["steps"][2]["message"]
    assert plan["unreached"] == [
        "whatever tracker:create_issue did outside the workspace",
        "a command outside the workspace: rm -r other",
        f"a path outside the workspace: {machine.home}/other",
        "a path outside the workspace: ~/made",
        "a path outside the workspace: /etc/made",
        "a push: git push origin main",
        "a request: curl -d [masked] localhost",
    ]


@pytest.mark.parametrize("damage", ["zeroblob(60)", "(SELECT body FROM objects WHERE rowid = 2)"])
def test_a_damaged_or_swapped_copy_is_named_and_never_written_back(machine, damage):
    agent = Agent(machine)
    sh(machine, "echo first > a")
    agent.write("a", "changed")
    sh(machine, "echo second > b")
    agent.write("b", "changed too")
    query(machine, f"UPDATE objects SET body = {damage} WHERE rowid = 1")
    assert "left out: a: its copy in the store is damaged" in machine.run("diff", status=1).stderr
    assert verdicts(machine.json("undo", "--apply", "--force", status=1)) == {"a": "damaged", "b": "undone"}
    assert sh(machine, "cat a b") == "changedsecond\n"


def test_a_full_disk_loses_no_file(machine):
    sh(machine, "seq 9 > edited; seq 5 > moved")
    before = picture(machine.project)
    Agent(machine).shell("echo new >> edited; mv moved there")
    sh(machine, "chmod 600 there; seq 6 > there")
    after = picture(machine.project)
    plain = machine.command
    full = ["-e", "trace=fchmod,renameat2", "-e", "inject=fchmod,renameat2:error=ENOSPC"]
    machine.command = ["strace", "-f", "-qq", "-o", "/dev/null", *full, *plain]
    plan = machine.json("undo", "--apply", status=1)
    machine.command = plain
    assert set(verdicts(plan).values()) == {"failed"} and "No space left" in plan["steps"][0]["message"]
    assert picture(machine.project) == after
    machine.run("undo", "--apply")
    assert picture(machine.project) == {"edited": before["edited"], "moved": after["there"]}


def test_what_changed_in_a_folder_that_was_locked_meanwhile_is_not_missed(machine):
    sh(machine, "mkdir -p d/e; echo old | tee d/e/changed d/gone")
    before = picture(machine.project)
    without_roots_powers(machine)
    agent = Agent(machine)
    agent.shell("chmod 000 d")
    agent.shell("chmod 755 d; echo new > d/e/changed; rm d/gone")
    machine.run("undo", "--apply")
    assert picture(machine.project) == before


def test_an_only_copy_is_moved_back_or_left_where_it_is(machine):
    sh(
        machine,
        "mkdir data build; echo only | tee data/new build/o; echo old > current; truncate -s 2M a.iso",
    )
    sh(machine, "printf 'data/\\nbuild/\\n*.iso' > .gitignore; sleep 0.1")
    Agent(machine).shell("mv data/new current; mv build out; mv a.iso image")
    assert verdicts(machine.json("undo", "--apply", status=1))["current"] == "moved_in"
    assert sh(machine, "cat current build/o; ls") == "only\nonly\na.iso\nbuild\ncurrent\ndata\n"


def test_an_edits_own_draft_is_no_only_copy_though_another_edit_began_meanwhile(machine):
    sh(machine, "echo old > plan")
    agent = Agent(machine)
    writing = {"file_path": str(machine.project / "plan")}
    with agent.calling(agent.session.call("Write", writing | {"content": "one"})):
        sh(machine, "echo one > plan.tmp; sleep 0.1")
        with agent.calling(agent.session.call("Write", writing | {"content": "two"})):
            sh(machine, "mv plan.tmp plan")
    machine.run("undo", "--apply")
    assert sh(machine, "cat plan") == "old\n"


def test_a_file_is_followed_through_its_renames(machine):
    sh(machine, "seq 9 > old")
    before = picture(machine.project)
    agent = Agent(machine)
    for command in ["sed -i s/2/two/ old; touch made", "mv old new; mv made moved", "sed -i s/8/eight/ new"]:
        agent.shell(command)
    first = machine.json("undo", "--call", machine.story()[0]["id"])
    assert verdicts(first) == dict.fromkeys(["old", "made"], "changed_since")
    assert all(
        word in machine.run("diff", "--file", name).stdout
        for word in ["+two", "+eight"]
        for name in ["old", "new"]
    )
    machine.run("undo", "--apply", "--file", "new")
    assert picture(machine.project) == before | {"moved": (before["old"][0], b"")}


@pytest.mark.parametrize(
    "move", ["checkout -qb other; git checkout -q main", "commit -qm theirs --allow-empty"]
)
def test_the_printed_command_never_drops_a_persons_later_commit(machine, move):
    sh(machine, f"{GIT} init -q; {GIT} commit -qm first --allow-empty")
    ran, _, then = move.partition(";")
    Agent(machine).shell(f"{GIT} {ran}")
    sh(machine, f"{then or 'true'}; {GIT} commit -qm mine --allow-empty")
    [head] = machine.json("undo")["unreached"]
    assert sh(machine, f"{head.split('back: ')[1]} || true; git log -1 --format=%s main") == "mine\n"


def test_a_small_ignored_file_that_has_grown_large_comes_back(machine):
    sh(machine, "echo '*.db' > .gitignore; echo precious | tee ours.db theirs.db")
    Agent(machine).shell("seq 400000 | tee ours.db > theirs.db")
    sh(machine, "echo mine >> theirs.db")
    after = picture(machine.project)
    assert verdicts(machine.json("undo", "--apply", status=1)) == {
        "ours.db": "undone",
        "theirs.db": "changed_since",
    }
    machine.run("undo", "--apply", "--force")
    assert sh(machine, "cat *.db") == "precious\n" * 2
    machine.run("undo", "--apply", "--redo")
    assert picture(machine.project) == after

"""`diff` gives a patch that git applies, and shows no secret."""

import os
import pty
import random
import shutil
import subprocess

from canary import holders
from hooks import TOKEN
from workspace import TREE, Agent, picture, sh


def as_git_knows(folder):
    known = {name: it for name, it in picture(folder).items() if it[1] is not None}
    return {name: (mode if mode == "link" else mode & 0o100, data) for name, (mode, data) in known.items()}


def test_git_applies_it_forwards_and_backwards(machine, tmp_path):
    sh(machine, TREE + "chmod 755 locked")
    copy = shutil.copytree(machine.project, tmp_path / "copy", symlinks=True, ignore=lambda *_: [".git"])
    before = as_git_knows(copy)
    agent = Agent(machine)
    agent.shell(
        "sed -i '1d;25s/$/ x/;50d' src/a.txt; printf 'no end' >> src/latin1; chmod -x run.sh; rm bad*"
    )
    agent.shell("mv src/a.txt 'new \"é\".txt'; seq 40 | gzip >> blob.bin; printf '\\0' > zero; : > void")
    agent.shell("echo more >> new*; rm link; echo file > link; ln -sfn other dangling")
    agent.shell("rm -r src/deep; seq 2 > src/deep")
    (tmp_path / "patch").write_bytes(
        subprocess.check_output([*machine.command, "diff"], env=machine.env, cwd=machine.project)
    )
    sh(machine, "git apply ../patch", copy)
    assert as_git_knows(copy) == as_git_knows(machine.project)
    assert b"rename from src/a.txt" in (tmp_path / "patch").read_bytes()
    sh(machine, "git apply --reverse --exclude=link --exclude='src/deep*' ../patch", copy)
    assert as_git_knows(copy).items() ^ before.items() and all(
        name == "link" or name.startswith("src/deep")
        for name, _ in as_git_knows(copy).items() ^ before.items()
    )


def test_it_has_the_selected_calls_changes_and_none_of_a_persons(machine):
    sh(machine, "seq 30 > list")
    agent = Agent(machine)
    agent.prompt("One")
    agent.shell("sed -i s/^2$/two/ list")
    sh(machine, "sed -i s/^15$/mine/ list; echo mine > other")
    agent.prompt("Two")
    agent.shell("sed -i s/^29$/nearly/ list; echo 1 > new")

    def changed(*flags):
        lines = machine.run("diff", *flags).stdout.splitlines()
        return [line for line in lines if line[0] in "+-" and line[:3] not in ("+++", "---")]

    assert changed() == ["-2", "+two", "-29", "+nearly", "+1"]
    assert changed("--turn", 1) == changed("--call", machine.story()[0]["id"]) == ["-2", "+two"]
    assert changed("--run", agent.id, "--file", "new") == ["+1"]
    stat = [line.split() for line in machine.run("diff", "--stat").stdout.splitlines()]
    assert stat == [
        ["list", "changed", "+2", "-2"],
        ["new", "created", "+1", "-0"],
        "2 files changed, +3 -2".split(),
    ]
    assert [file["path"] for file in machine.json("diff")["files"]] == ["list", "new"]


def test_a_secret_is_masked_on_a_terminal_and_its_file_is_left_out_of_a_patch(machine):
    key = "".join(f"MIIEvQIBADANBgkqhkiG9w0BAQEFAASC{number:032}\n" for number in range(20))
    pem = "-----{} PRIVATE KEY-----\n"
    (machine.project / "id.pem").write_text(pem.format("BEGIN") + key + pem.format("END"))
    sh(machine, f"echo TOKEN={TOKEN} | tee .env far; seq 20 >> far")
    change = r"sed -i 10d id.pem; sed -i s/aB3/xY9/ .env; printf '\e[2J\n' >> far; "
    change += f"echo {TOKEN} | iconv -t UTF-16 > bin; touch {TOKEN}"
    Agent(machine).shell(change, said="./script")
    piped = machine.run("diff")
    assert [line for line in piped.stdout.splitlines() if line.startswith("diff")] == [
        "diff --git a/far b/far"
    ]
    assert sorted(line.split(": ")[1] for line in piped.stderr.splitlines()[1:]) == [
        ".env",
        "[masked]",
        "bin",
        "id.pem",
    ]

    screen, terminal = pty.openpty()
    machine.spawn("diff", stdout=terminal, cwd=machine.project).wait()
    shown = os.read(screen, 65536).decode()
    assert "\x1b[32m+TOKEN=[masked]\x1b[0m" in shown and "+\\u001b[2J" in shown and "Binary files" in shown
    told = [
        shown,
        piped.stderr,
        machine.run("diff", "-o", "json").stdout,
        machine.run("undo").stdout,
        machine.run("log").stdout,
    ]
    assert not any(secret in text for text in told for secret in [TOKEN[8:], "MIIEvQ"])
    assert not holders(machine.data, TOKEN[8:])
    machine.run("undo", "--apply")
    assert sorted(picture(machine.project)) == [".env", "far", "id.pem"]


def test_noise_is_not_taken_for_a_secret_and_a_secret_amid_noise_is_found(machine):
    agent = Agent(machine)
    with agent.calling(agent.session.shell("make")):
        for seed in range(10):
            (machine.project / f"noise{seed}").write_bytes(random.Random(seed).randbytes(500_000))
        (machine.project / "chance").write_bytes(b"\0\xffG5K~pw=E9\xfe\xfd\x01\xfd\xfd,!\xfd\x1e)bpq")
        (machine.project / "short").write_bytes(b"\0\xffpw=hunter2\x01\xfe")
    assert [line.split(": ")[1] for line in machine.run("diff").stderr.splitlines()[1:]] == ["short"]


def test_it_applies_to_the_first_tree_whatever_a_person_did_between(machine, tmp_path):
    sh(machine, "seq 9 | tee near same")
    copy = shutil.copytree(machine.project, tmp_path / "copy", ignore=lambda *_: [".git"])
    agent = Agent(machine)
    agent.shell("seq 9 > made; sed -i s/2/two/ near same made")
    sh(machine, "sed -i s/3/mine/ near same made")
    agent.shell("sed -i s/4/four/ near made; sed -i s/mine/ours/ same")
    patch = machine.run("diff")
    (tmp_path / "patch").write_text(patch.stdout)
    assert (
        sh(machine, "git apply ../patch; cat made near same | grep '[a-z]' | xargs", copy)
        == "two four two four two ours\n"
    )
    assert patch.stderr.splitlines()[1:] == ["same is shown with an edit that another made between two calls"]

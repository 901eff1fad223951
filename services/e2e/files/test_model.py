"""A run and a person take turns at random, and the undo is killed again and again.

The model is a second folder, in which only the person works. Each text has lines that only the run
edits, and lines that only the person does, so that nothing collides.
"""

import os
import random
import shutil

import pytest
from workspace import Agent, picture

NAMES = ["a", "b", "c d", "é", os.fsdecode(b"\xff"), "-e"]
KILLED_AT = ["renameat", "renameat2", "unlinkat", "mkdirat", "fsync", "fchmod", "symlinkat"]


class Model:
    def __init__(self, seed, real, expected):
        self.random = random.Random(seed)
        self.real = real
        self.expected = expected
        self.count = 0
        # Where each text that both edit now is, by its first name. The run may move them.
        self.shared = {f"shared/{number}": real / f"shared/{number}" for number in range(4)}
        for name, path in self.shared.items():
            path.parent.mkdir(exist_ok=True)
            path.write_text(
                "".join(f"{who} {name} {n}\n" for n in range(8) for who in ["run", "=", "person", "-"])
            )
        for side in ["runs", "persons"]:
            (real / side).mkdir()
            for _ in range(12):
                self.disturb(real / side, self.random.random())
        shutil.copytree(real, expected, symlinks=True, ignore=lambda *_: [".git"])

    def disturb(self, top, seed):
        """One operation of any kind under `top`. The same seed does the same to an equal folder."""
        chance = random.Random(seed)
        paths = [top / name for name in sorted(picture(top))]
        folders = [top] + [path for path in paths if path.is_dir() and not path.is_symlink()]
        target = chance.choice(folders) / chance.choice(NAMES)
        kind = chance.choice(["write", "write", "folder", "link", "remove", "move", "chmod"])
        source = chance.choice(paths) if paths else None
        if kind == "chmod" and source and not source.is_symlink():
            source.chmod(chance.choice([0o700, 0o750, 0o755]))
        elif (
            kind == "move"
            and source
            and not target.is_relative_to(source)
            and not source.is_relative_to(target)
        ):
            remove(target)
            source.rename(target)
        elif kind == "remove" and source:
            remove(source)
        elif kind in ("write", "folder", "link"):
            remove(target)
            if kind == "write":
                target.write_bytes(chance.randbytes(chance.choice([0, 10, 40_000])))
            elif kind == "folder":
                target.mkdir()
            else:
                target.symlink_to(chance.choice(["..", "a", "/nowhere"]))

    def edit(self, paths, who):
        self.count += 1
        which = self.random.randrange(8)
        for path in paths:
            lines = path.read_text().splitlines(keepends=True)
            at = [at for at, line in enumerate(lines) if line.startswith(who)][which]
            lines[at] = f"{who} edit {self.count}\n" + "more\n" * (self.count % 2 and who == "run")
            path.write_text("".join(lines).replace("more\n", f"more {self.count}\n"))

    def run_acts(self, agent):
        name = self.random.choice(sorted(self.shared))
        path = self.shared[name]
        if self.random.random() < 0.3:
            with agent.calling(agent.session.call("Edit", {"file_path": str(path)})):
                self.edit([path], "run")
            return
        with agent.calling(agent.session.shell("./script")):
            for _ in range(self.random.randrange(1, 5)):
                self.disturb(self.real / "runs", self.random.random())
            if self.random.random() < 0.3:
                self.count += 1
                self.shared[name] = path.rename(self.real / f"moved {self.count}")
            else:
                self.edit([path], "run")

    def person_acts(self):
        name = self.random.choice(sorted(self.shared))
        self.edit([self.shared[name], self.expected / name], "person")
        self.person_works_apart()

    def person_works_apart(self):
        seed = self.random.random()
        for folder in [self.real, self.expected]:
            self.disturb(folder / "persons", seed)


def remove(path):
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def with_kills(machine, model, *flags):
    """Kills it at a later and later system call, until it gets through. Gives the number of kills."""
    plain = machine.command
    for kills in range(100):
        call = model.random.choice(KILLED_AT)
        fault = ["-e", f"trace={call}", "-e", f"inject={call}:signal=KILL:when={1 + kills // 2}"]
        machine.command = ["strace", "-f", "-qq", "-o", "/dev/null", *fault, *plain]
        done = machine.run("undo", "--apply", *flags, status=None)
        machine.command = plain
        if done.returncode != -9:
            assert done.returncode == 0, done.stdout + done.stderr
            return kills
        if not flags:
            model.person_works_apart()
    raise AssertionError("it never got through")


@pytest.mark.parametrize("seeds", [range(0, 4), range(4, 8), range(8, 12)])
def test_the_runs_changes_are_gone_and_none_of_the_persons_is(machine, seeds):
    kills = 0
    for seed in seeds:
        machine.project = machine.home / f"seed-{seed}"
        machine.project.mkdir()
        model = Model(seed, machine.project, machine.root / f"expected-{seed}")
        agent = Agent(machine)
        for _ in range(12):
            model.run_acts(agent)
            if model.random.random() < 0.6:
                model.person_acts()
        worked = picture(machine.project)

        kills += with_kills(machine, model)
        assert picture(machine.project) == picture(model.expected), seed
        kills += with_kills(machine, model, "--redo")
        theirs = {name: it for name, it in picture(model.expected).items() if name.startswith("persons")}
        rest = {name: it for name, it in worked.items() if not name.startswith("persons")}
        assert picture(machine.project) == rest | theirs, seed
    assert kills >= len(seeds)
    machine.assert_replays()

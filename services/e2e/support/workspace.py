"""A coding agent that really changes its folder between its hooks, and exact pictures of that folder."""

import os
import sqlite3
import stat
import subprocess
from contextlib import closing, contextmanager
from pathlib import Path

GIT = "git -c user.name=test -c user.email=test@example.com -c init.defaultBranch=main"
TREE = r"""
mkdir -p src/deep empty locked; seq 50 > src/a.txt; printf 'caf\xe9\r\n' > src/latin1; : > src/deep/nothing
seq 140000 | gzip > blob.bin; echo x > $'bad\xff name\n'; echo 'echo hi' > run.sh; chmod 750 run.sh
ln -s src/a.txt link; ln -s /nowhere dangling; ln -s src folder-link; echo in > locked/file; chmod 555 locked
printf '.env\nbuild/\n*.iso\n' > .gitignore; echo A=1 > .env; chmod 600 .env
"""


def picture(folder):
    """Each path, with its mode and its bytes or its target. The top's .git is left out."""
    found = {}
    for around, folders, files in os.walk(folder):
        for name in [*folders, *files]:
            path = Path(around, name)
            mode = path.lstat().st_mode
            if path == folder / ".git":
                folders.remove(name)
            elif stat.S_ISLNK(mode):
                found[str(path.relative_to(folder))] = ("link", os.readlink(path))
            else:
                found[str(path.relative_to(folder))] = (
                    mode,
                    path.read_bytes() if stat.S_ISREG(mode) and mode & stat.S_IRUSR else None,
                )
    return found


def sh(machine, command, folder=None):
    done = subprocess.run(
        ["bash", "-ec", command], cwd=folder or machine.project, env=machine.env, capture_output=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.decode()


def store(machine):
    [path] = machine.data.glob("files/*.db")
    return path


def query(machine, sql, *values):
    with closing(sqlite3.connect(store(machine))) as connection, connection:
        return connection.execute(sql, values).fetchall()


def verdicts(plan):
    """Each file's reason, or else its status, by its name."""
    return {Path(file["path"]).name: file["reason"] or file["status"] for file in plan["files"]}


class Agent:
    def __init__(self, machine, *args, **options):
        self.machine = machine
        self.session = machine.session("claude", *args, **options)
        self.id = self.session.id
        self.folder = Path(self.session.folder)

    @contextmanager
    def calling(self, call):
        assert self.session.denial(call) is None
        yield
        self.session.finish(call)

    def shell(self, command, said=None):
        """`said` is what the hook is told, where that must not be run."""
        with self.calling(self.session.shell(said or command)):
            sh(self.machine, command, self.folder)

    def write(self, path, text):
        path = self.folder / path
        with self.calling(self.session.call("Write", {"file_path": str(path), "content": "…"})):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)

    def prompt(self, text):
        self.session.send("prompt", prompt=text)


def without_roots_powers(machine):
    """So that modes hold for deedlog, whoever runs the tests."""
    if os.geteuid() == 0:
        machine.launcher = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]
        machine.command = [*machine.launcher, *machine.command]

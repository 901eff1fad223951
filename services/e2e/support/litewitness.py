"""A real C2SP witness on loopback, with an ssh-agent of its own to hold its key."""

import base64
import hashlib
import os
import re
import socket
import sqlite3
import subprocess
from contextlib import closing

from harness import CACHE, eventually

BIN = CACHE / "witness/usr/bin"


class Litewitness:
    """Use it in `with`. It has a `url`, and the verifier `key` that it printed."""

    def __init__(self, folder):
        self.folder = folder
        self.processes = []
        self.options = {"cwd": folder, "env": {**os.environ, "SSH_AUTH_SOCK": "agent"}, "text": True}

    def run(self, *command, check=True):
        return subprocess.run(command, capture_output=True, check=check, **self.options)

    def __enter__(self):
        self.folder.mkdir()
        try:
            self.start()
        except BaseException:
            self.stop()
            raise
        return self

    def start(self):
        self.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "key")
        fingerprint = self.run("ssh-keygen", "-l", "-f", "key").stdout.split()[1]
        with socket.create_server(("127.0.0.1", 0)) as free:
            address = f"127.0.0.1:{free.getsockname()[1]}"
        log = self.folder / "log"
        with log.open("w") as out:
            options = {"stdout": out, "stderr": out, **self.options}
            self.processes.append(subprocess.Popen(["ssh-agent", "-D", "-a", "agent"], **options))
            eventually(lambda: self.run("ssh-add", "key", check=False).returncode == 0)
            flags = [
                "-name",
                "example.org/witness",
                "-ssh-agent",
                "agent",
                "-key",
                fingerprint,
                "-listen",
                address,
            ]
            self.processes.append(subprocess.Popen([BIN / "litewitness", *flags], **options))
        eventually(lambda: "msg=listening" in log.read_text())
        self.url = f"http://{address}"
        self.key = re.search(r"vkey=(\S+)", log.read_text())[1]

    def admit(self, verifier_key):
        origin = verifier_key.split("+")[0]
        self.run(BIN / "witnessctl", "add-log", "-origin", origin)
        self.run(BIN / "witnessctl", "add-key", "-origin", origin, "-key", verifier_key)

    def forget(self):
        """As if it had cosigned nothing."""
        with closing(sqlite3.connect(self.folder / "litewitness.db")) as database, database:
            empty = base64.b64encode(hashlib.sha256().digest()).decode()
            database.execute("UPDATE log SET tree_size = 0, tree_hash = ?", [empty])

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        for process in self.processes:
            process.kill()
            process.wait()

"""`deedlog gateway`, as a real process in front of one or more ledger nodes."""

import itertools
import re
import subprocess

from harness import BINARY, eventually

NUMBERS = itertools.count()


class GatewayNode:
    """It has `deedlog`'s config and a data directory of its own, and ends with the test."""

    def __init__(self, deedlog, ledger_urls, key, *flags):
        name = f"gateway-{next(NUMBERS)}"
        self.data = deedlog.root / name
        self.log = deedlog.root / f"{name}.log"
        listen = [] if "--listen" in flags else ["--listen", "127.0.0.1:0"]
        command = [BINARY, "gateway", "--url", ",".join(ledger_urls), *listen, *flags]
        env = {**deedlog.env, "DEEDLOG_KEY": key, "DEEDLOG_DATA": str(self.data)}
        with self.log.open("w") as log:
            self.process = subprocess.Popen(command, env=env, stderr=log)
        deedlog.processes.append(self.process)
        self.url = eventually(self.listening)[1]

    def listening(self):
        assert self.process.poll() is None, self.log.read_text()
        return re.search(r"listening on (\S+) ", self.log.read_text())

"""Lists the file system calls of a process with strace, and makes one of them fail or kill it."""

import re
import subprocess
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

RANDOM_NAME = re.compile(r"/\.half-written-|/\.tmp|/[0-9a-f]{32}\.")
# These never reach the disk, so they cannot fail with it.
IN_MEMORY = {"close", "fcntl", "flock", "ioctl", "lseek"}


class Fault(NamedTuple):
    action: str
    syscall: str
    # Counted for each thread: among the calls on `path`, or among all where the file's name is random.
    nth: int
    path: str | None
    # Whether only the first thread is traced.
    alone: bool


class Strace:
    """Lists calls, or with a fault injects that."""

    def __init__(self, output, fault=None):
        self.output = output
        self.fault = fault
        self.command = ["strace", "-y", "-s", "0", "-o", output]
        if not fault:
            self.command += ["-e", "trace=%file,%desc"]
            return
        self.command += ["-e", f"trace={fault.syscall}"]
        self.command += ["-e", f"inject={fault.syscall}:{fault.action}:when={fault.nth}"]
        self.command += ["-P", fault.path] if fault.path else []

    def wrapper(self):
        """Goes before a command, which stays the child of whoever starts it."""
        return [*self.command, "-D", "-qq", *([] if self.fault and self.fault.alone else ["-f"])]

    @contextmanager
    def attached(self, pid, thread=None):
        """Traces a running process, or its one thread of this name."""
        if thread:
            names = Path(f"/proc/{pid}/task").glob("*/comm")
            [pid] = [name.parent.name for name in names if name.read_text().strip() == thread]
        command = [*self.command, "-p", str(pid), *([] if thread else ["-f"])]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as tracer:
            try:
                assert "attached" in (said := tracer.stderr.readline()), said
                yield
            finally:
                tracer.terminate()
                try:
                    tracer.communicate(timeout=5)
                except subprocess.TimeoutExpired:
                    # It can wait for ever to let go of a process that it has just killed.
                    tracer.kill()

    def injected(self):
        return "(INJECTED)" in self.output.read_text()

    def strayed(self):
        """Whether the error hit a write that no disk takes, as one that is aimed by count alone can."""
        return bool(re.search(r"write\((2<|\d+<anon_inode:).*\(INJECTED\)", self.output.read_text()))

    def faults(self, wanted, launched):
        """An I/O error and a kill for each listed call on a path that `wanted` matches."""
        calls = re.findall(
            r"^(\d+ +)?(\w+)\((.*?)(?:\) += .*| <unfinished.*)$", self.output.read_text(), re.M
        )
        counts = Counter()
        faults = {}
        for thread, syscall, arguments in calls:
            paths = re.findall(r'[<"](/[^">]*)', arguments)
            counts.update((thread, syscall, path) for path in {None, *paths})
            paths = [path for path in paths if wanted.match(path)]
            if not paths or syscall == "execve":
                continue
            path = None if RANDOM_NAME.search(paths[0]) else paths[0]
            alone = not thread or (launched and thread == calls[0][0])
            # In other threads the same write may be one that wakes a thread, which no disk can fail.
            can_fail = syscall not in IN_MEMORY and (path or alone or syscall != "write")
            for action in ["signal=KILL", "error=EIO"] if can_fail else ["signal=KILL"]:
                faults[Fault(action, syscall, counts[thread, syscall, path], path, alone)] = None
        return list(faults)

"""The files of `make dist`, around the binaries under test."""

import fcntl
import subprocess

from harness import BINARY, ROOT


def packed(tmp_path_factory):
    """Their folder. The workers of one run share it."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if base.name.startswith("popen-") else base) / "Ana's packages"
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "SHA256SUMS").exists():
            subprocess.run([ROOT / "deploy/dev/pack.sh", BINARY.parent, folder], check=True)
    return folder

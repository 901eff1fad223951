"""Go's sumdb packages, which share no code with ours, accept our notes and proofs."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from bundles import Signer, b64, exported
from harness import CACHE, notes


@pytest.fixture(scope="module")
def go_accepts(tmp_path_factory):
    program = tmp_path_factory.mktemp("go") / "sumdb_check"
    debian = {
        "GO111MODULE": "off",
        "GOPATH": "/usr/share/gocode",
        "GOCACHE": str(CACHE / "go"),
        "GOFLAGS": "",
    }
    source = Path(__file__).with_name("sumdb_check.go")
    subprocess.run(["go", "build", "-o", program, source], env=os.environ | debian, check=True)
    return lambda **request: subprocess.run([program], input=json.dumps(request), text=True).returncode == 0


def test_go_accepts_the_checkpoint_and_computes_the_same_root(deedlog, go_accepts):
    deedlog.append(notes(203))
    header, *lines = exported(deedlog)
    key, note = header["verifier_key"], header["checkpoint"]
    entries = [b64(bytes.fromhex(line["hash"])) for line in lines]
    assert go_accepts(key=key, checkpoint=note, entries=entries)
    assert not go_accepts(key=key, checkpoint=note, entries=entries[::-1])
    assert not go_accepts(key=key, checkpoint=note.replace(f"\n{len(lines)}\n", "\n1\n"))
    assert not go_accepts(key=Signer(1).key, checkpoint=note)

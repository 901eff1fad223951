"""Go's sumdb packages, which share no code with ours, accept our notes and proofs."""

import base64
import json
import os
import subprocess
from pathlib import Path

import pytest
from blake3 import blake3
from bundles import Signer, b64, exported
from harness import CACHE, fetch, notes
from rpc import Rpc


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
    key = header["verifier_key"]
    note = header["checkpoint"]
    entries = [b64(bytes.fromhex(line["hash"])) for line in lines]
    assert go_accepts(key=key, checkpoint=note, entries=entries)
    assert not go_accepts(key=key, checkpoint=note, entries=entries[::-1])
    assert not go_accepts(key=key, checkpoint=note.replace(f"\n{len(lines)}\n", "\n1\n"))
    assert not go_accepts(key=Signer(1).key, checkpoint=note)


def test_go_accepts_the_proof_in_a_receipt(deedlog, go_accepts):
    deedlog.append(notes(203))
    key = deedlog.run("verifier-key").stdout.strip()
    for seq in (1, 64, 129, 203):
        front, note = deedlog.run("receipt", seq).stdout.split("\n\n", 1)
        _, extra, index, *proof = front.splitlines()
        entry = b64(blake3(base64.b64decode(extra.removeprefix("extra "))).digest())
        claim = {"index": int(index.removeprefix("index ")), "entry": entry, "proof": proof}
        assert go_accepts(key=key, checkpoint=note, inclusion=[claim])
        assert not go_accepts(key=key, checkpoint=note, inclusion=[claim | {"proof": proof[::-1]}])


def test_go_accepts_the_proofs_from_rest_and_grpc(deedlog, go_accepts):
    _, url = deedlog.serve()
    viewer = deedlog.key("viewer", "viewer")
    saved = []
    for count in (0, 62, 1, 1, 140):
        deedlog.append(notes(count, start=1000 * len(saved)))
        saved.append(fetch(f"{url}/api/v1/checkpoint", viewer)[1]["data"])
    latest = saved[-1]
    entries = deedlog.entries()
    rpc = Rpc(url, viewer)

    def proof(kind, **position):
        query = "&".join(f"{name}={value}" for name, value in position.items())
        hashes = fetch(f"{url}/api/v1/proofs/{kind}?{query}", viewer)[1]["data"]["hashes"]
        assert hashes == list(map(b64, rpc(f"Ledger/Get{kind.title()}Proof", **position).hashes))
        return hashes

    # Later entries change no proof for this size.
    deedlog.append(notes(3, start=9000))
    signed = {"key": latest["verifier_key"], "checkpoint": latest["checkpoint"]}
    size = latest["size"]
    inclusion = [
        {
            "index": seq - 1,
            "entry": b64(bytes.fromhex(entries[seq - 1]["hash"])),
            "proof": proof("inclusion", seq=seq, size=size),
        }
        for seq in (1, 64, 65, size)
    ]
    consistency = [
        {"older": older["checkpoint"], "proof": proof("consistency", old_size=older["size"], size=size)}
        for older in saved
    ]
    assert go_accepts(**signed, inclusion=inclusion, consistency=consistency)
    assert not go_accepts(**signed, consistency=[consistency[1] | {"older": saved[2]["checkpoint"]}])
    for query in (
        "inclusion?seq=0",
        "inclusion?seq=9&size=8",
        "inclusion?seq=999",
        "consistency?old_size=999",
    ):
        assert fetch(f"{url}/api/v1/proofs/{query}", viewer)[0] == 404, query

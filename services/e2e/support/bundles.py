"""Makes bundles with none of deedlog's code, honest or not, and has both verifiers judge them."""

import base64
import hashlib
import json
import subprocess
import sys

import msgpack
from blake3 import blake3
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from harness import ROOT

PYTHON_VERIFIER = ROOT / "docs/examples/verify_bundle.py"


def b64(data):
    return base64.b64encode(data).decode()


def exported(deedlog, *flags):
    """The ledger's bundle. The header is line 0, so an entry's seq is its index."""
    return [json.loads(line) for line in deedlog.run("export", "--to", "-", *flags).stdout.splitlines()]


def verdict(deedlog, lines, *flags):
    """What both verifiers say, which must be the same: "ok" with counts, or "bad" with the first bad seq."""
    path = deedlog.root / "judged.jsonl"
    path.write_text("".join(f"{line if isinstance(line, str) else json.dumps(line)}\n" for line in lines))
    ours = deedlog.run("verify", "--bundle", path, "-o", "json", *flags, status=None)
    theirs = subprocess.run([sys.executable, PYTHON_VERIFIER, path, *flags], capture_output=True, text=True)

    def summary(done):
        report = json.loads(done.stdout or "null")
        assert report and done.returncode == (0 if report["ok"] else 1), done
        return (
            ("ok", report["entries"], report["erased"]) if report["ok"] else ("bad", report["first_bad_seq"])
        )

    assert summary(ours) == summary(theirs), (ours.stdout, theirs.stdout)
    return summary(ours)


class Signer:
    def __init__(self, number):
        self.name = f"example.org/{number}"
        self.secret = Ed25519PrivateKey.from_private_bytes(bytes([number]) * 32)
        typed = b"\x01" + self.secret.public_key().public_bytes_raw()
        self.id = hashlib.sha256(self.name.encode() + b"\n" + typed).digest()[:4]
        self.key = f"{self.name}+{self.id.hex()}+{b64(typed)}"

    def sign(self, text):
        return f"{text}\n— {self.name} {b64(self.id + self.secret.sign(text.encode()))}\n"

    def hand_over(self, to):
        note = self.sign(f"deedlog/v1 signer changed\n{to.key}\n")
        return {"origin": to.name, "verifier_key": to.key, "note": note}


def root(hashes):
    if len(hashes) < 2:
        return hashlib.sha256(b"".join(b"\x00" + leaf for leaf in hashes)).digest()
    split = 1 << (len(hashes) - 1).bit_length() - 1
    return hashlib.sha256(b"\x01" + root(hashes[:split]) + root(hashes[split:])).digest()


def forge(*events, signer=1):
    """A well-chained bundle, first under key 1 and signed by `signer`.

    An event may give `kind`, `facts`, `time`, `content`, `erased_by`, and `packing` options.
    """
    first = Signer(1)
    last = Signer(signer)
    lines = []
    hashes = [blake3(b"deedlog/v1\n" + first.name.encode()).digest()]
    for seq, event in enumerate(events, 1):
        salt = bytes([seq]) * 16
        content = event.get("content")
        commitment = content and blake3(salt + content).digest()
        fields = [1, seq, event.get("time", seq), f"id-{seq}", event.get("kind", "custom.note"), "", "owner"]
        record = msgpack.packb([*fields, event.get("facts", {}), commitment], **event.get("packing", {}))
        hashes.append(blake3(hashes[-1] + record).digest())
        lines.append({"record": b64(record), "hash": hashes[-1].hex()})
        if "erased_by" in event:
            lines[-1]["erased_by"] = event["erased_by"]
        elif content:
            lines[-1] |= {"salt": b64(salt), "content": b64(content)}
    checkpoint = last.sign(f"{last.name}\n{len(events)}\n{b64(root(hashes[1:]))}\n")
    return [
        {"deedlog_bundle": 1, "origin": first.name, "verifier_key": first.key, "checkpoint": checkpoint},
        *lines,
    ]

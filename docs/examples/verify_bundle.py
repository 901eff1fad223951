#!/usr/bin/env python3
"""Verifies a deedlog bundle or slice by the rules of docs/format.md, with none of deedlog's code.

    pip install blake3 cryptography msgpack
    python3 verify_bundle.py BUNDLE [--verifier-key KEY] [--checkpoint FILE]

It prints one JSON object, and exits with 0 if the bundle holds and 1 if not.
"""

import argparse
import base64
import hashlib
import json
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgpack
from blake3 import blake3
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey


class Failure(Exception):
    def __init__(self, problem: str, seq: int | None = None) -> None:
        super().__init__(problem)
        self.seq = seq


def require(condition: object, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


@contextmanager
def failing_at(seq: int | None) -> Iterator[None]:
    """Whatever is wrong or malformed inside is a failure of that entry, or of the whole."""
    try:
        yield
    except InvalidSignature:
        raise Failure("a signature is not valid", seq) from None
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        raise Failure(str(error), seq) from None


def unbase64(text: str) -> bytes:
    decoded = base64.b64decode(text)
    require(base64.b64encode(decoded).decode() == text, "malformed base64")
    return decoded


def sha256(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()


def unique(pairs: Iterable[tuple[object, Any]]) -> dict[str, Any]:
    members: dict[str, Any] = {}
    for name, value in pairs:
        if not isinstance(name, str) or name in members:
            raise ValueError("a key is repeated, or is not a string")
        members[name] = value
    return members


class Key:
    def __init__(self, text: str) -> None:
        self.text = text
        self.name, given_id, encoded = text.split("+", 2)
        typed = unbase64(encoded)
        self.id = sha256(self.name.encode() + b"\n" + typed)[:4]
        require(typed[0] == 1 and given_id == self.id.hex(), "malformed verifier key")
        self.public = Ed25519PublicKey.from_public_bytes(typed[1:])

    def open(self, note: str) -> str:
        """The text of a note that this key signed."""
        text, signatures = note.rsplit("\n\n", 1)
        for line in signatures.splitlines():
            dash, name, encoded = line.split(" ")
            require(dash == "—", "malformed signature line")
            signature = unbase64(encoded)
            if (name, signature[:4]) == (self.name, self.id):
                self.public.verify(signature[4:], f"{text}\n".encode())
                return f"{text}\n"
        raise ValueError(f"a note is not signed by {self.text}")


class Checkpoint:
    def __init__(self, note: str) -> None:
        self.note = note
        self.origin, size, root = note.split("\n")[:3]
        require(re.fullmatch("0|[1-9][0-9]*", size), "malformed size")
        self.size = int(size)
        self.root = unbase64(root)

    def check(self, key: Key, root: bytes) -> None:
        key.open(self.note)
        require(self.origin == key.name, "a checkpoint's origin is not its key's name")
        require(self.root == root, f"the first {self.size} entries do not match their checkpoint")


class Tree:
    """Keeps only the roots of the largest complete subtrees."""

    def __init__(self) -> None:
        self.peaks: list[tuple[int, bytes]] = []

    def add(self, leaves: int, node: bytes) -> None:
        while self.peaks and self.peaks[-1][0] == leaves:
            leaves = 2 * leaves
            node = sha256(b"\x01" + self.peaks.pop()[1] + node)
        self.peaks.append((leaves, node))

    def root(self) -> bytes:
        node = self.peaks[-1][1] if self.peaks else sha256(b"")
        for _, left in reversed(self.peaks[:-1]):
            node = sha256(b"\x01" + left + node)
        return node


@dataclass
class Record:
    seq: int
    time: int
    kind: str
    facts: dict[str, Any]
    commitment: bytes | None

    @staticmethod
    def decode(data: bytes) -> "Record":
        fields = msgpack.unpackb(data, object_pairs_hook=unique)
        version, seq, time, _, kind, _, _, facts, commitment = fields
        types = [type(field) for field in fields[:8]]
        require(types == [int, int, int, str, str, str, str, dict], "malformed record")
        require(version == 1 and time < 2**63, "not a record of format 1")
        require(commitment is None or data[-34:] == b"\xc4\x20" + commitment, "malformed commitment")
        check_facts(data)
        return Record(seq, time, kind, facts, commitment)


def check_facts(record: bytes) -> None:
    """Decoded values do not show their size or a float's width, so this walks the bytes."""
    reader = msgpack.Unpacker()
    reader.feed(record)

    def walk(depth: int) -> None:
        marker = record[reader.tell()]
        is_map = marker >> 4 == 0x8 or marker in (0xDE, 0xDF)
        if is_map or marker >> 4 == 0x9 or marker in (0xDC, 0xDD):
            require(depth < 32, "facts nest too deep")
            for _ in range(2 * reader.read_map_header() if is_map else reader.read_array_header()):
                walk(depth + 1)
        else:
            require(not (0xC4 <= marker <= 0xCA or 0xD4 <= marker <= 0xD8), "facts hold bin, ext or float32")
            reader.skip()

    reader.read_array_header()
    for _ in range(7):
        reader.skip()
    start = reader.tell()
    walk(0)
    require(reader.tell() - start <= 16384, "facts are too large")


def erased_ranges(record: Record) -> list[list[int]]:
    """The ranges that an entry names as erased: none, unless it is a well-formed erasure."""
    ranges = record.facts.get("seqs")
    if record.kind != "ledger.erased" or not isinstance(ranges, list):
        return []
    before = -1
    for pair in ranges:
        if not isinstance(pair, list) or [type(end) for end in pair] != [int, int]:
            return []
        if not before < pair[0] <= pair[1]:
            return []
        before = pair[1]
    return ranges


class Slice:
    def __init__(self, members: dict[str, Any]) -> None:
        self.start = -(2**63) if members["start_time"] is None else members["start_time"]
        self.end = 2**63 if members["end_time"] is None else members["end_time"]
        self.is_filtered = bool(members["filter"])

    def may_withhold(self, record: Record) -> bool:
        return self.is_filtered or not self.start <= record.time < self.end


class Verifier:
    def __init__(self, header: dict[str, Any], earlier: Checkpoint | None) -> None:
        version = header["deedlog_bundle"]
        require(type(version) is int and version in (1, 2), "not format 1 or 2")
        self.slice = Slice(header["slice"]) if version == 2 else None
        self.open_gap: int | None = None
        self.has_met_earlier = False
        self.entries = 0
        self.keys = [Key(header["verifier_key"])]
        require(header["origin"] == self.keys[0].name, "the origin is not the key's name")
        self.checkpoint = Checkpoint(header["checkpoint"])
        self.earlier = earlier
        self.withheld = header.get("content_withheld", False)
        require(isinstance(self.withheld, bool), "content_withheld is not true or false")
        self.size = 0
        self.erased = 0
        self.time = -(2**63)
        self.tree = Tree()
        self.hash = blake3(b"deedlog/v1\n" + header["origin"].encode()).digest()
        self.citing: dict[int, list[int]] = {}

    def add(self, members: dict[str, Any]) -> None:
        self.size += 1
        self.entries += 1
        require(self.size <= self.checkpoint.size, "it is beyond the checkpoint")
        require(members.keys() <= {"record", "hash", "salt", "content", "erased_by"}, "unknown member")
        line = {name: value for name, value in members.items() if value is not None}
        data = unbase64(line.pop("record"))
        record = Record.decode(data)
        self.hash = blake3(self.hash + data).digest()
        require(record.seq == self.size, "it is missing")
        require(line.pop("hash").lower() == self.hash.hex(), "its hash does not follow")
        require(record.time >= self.time, "its time goes back")
        if self.open_gap and self.slice and record.time >= self.slice.start:
            raise Failure("it is left out of the period", self.open_gap)
        self.open_gap = None
        self.time = record.time
        self.check_content(record, line)
        for seq in self.citing.pop(record.seq, []):
            if not any(first <= seq <= last for first, last in erased_ranges(record)):
                raise Failure(f"entry {record.seq} is no erasure of it", seq)
        if record.kind == "ledger.signer_changed":
            self.change_signer(record.facts)
        self.tree.add(1, sha256(b"\x00" + self.hash))

    def skip(self, members: dict[str, Any], trusted_key: str | None) -> None:
        if not self.slice or members.keys() != {"gap", "hash"} or not members["gap"]:
            raise ValueError("malformed gap")
        if self.time < self.slice.end:
            self.open_gap = self.open_gap or self.size + 1
        for level, node in members["gap"]:
            require(0 <= level < 64 and self.size % 2**level == 0, "a subtree is out of place")
            self.size += 2**level
            require(self.size <= self.checkpoint.size, "it is beyond the checkpoint")
            self.tree.add(2**level, unbase64(node))
            with failing_at(None):
                self.check_checkpoints(trusted_key)
        self.hash = bytes.fromhex(members["hash"])

    def check_content(self, record: Record, line: dict[str, Any]) -> None:
        erasable = not record.kind.startswith(("rules.", "catalog."))
        if record.commitment is None:
            require(not line, "its record commits to no content")
        elif line.keys() == {"salt", "content"}:
            salt = unbase64(line["salt"])
            content = unbase64(line["content"])
            require(
                len(salt) == 16 and blake3(salt + content).digest() == record.commitment, "altered content"
            )
            require(not (self.withheld and erasable), "its content is not withheld")
        elif line.keys() == {"erased_by"}:
            by = line["erased_by"]
            require(
                erasable and type(by) is int and record.seq < by <= self.checkpoint.size, "no such erasure"
            )
            self.citing.setdefault(by, []).append(record.seq)
            self.erased += 1
        else:
            may_lack = self.withheld or (self.slice and self.slice.may_withhold(record))
            require(not line and may_lack and erasable, "its content is missing")

    def change_signer(self, facts: dict[str, Any]) -> None:
        key = Key(facts["verifier_key"])
        statement = self.keys[-1].open(facts["note"])
        require(statement == f"deedlog/v1 signer changed\n{key.text}\n", "the note names another key")
        require(facts["origin"] == key.name, "the origin is not the key's name")
        self.keys.append(key)

    def check_checkpoints(self, trusted_key: str | None) -> None:
        for checkpoint in (self.checkpoint, self.earlier):
            if checkpoint and checkpoint.size == self.size:
                checkpoint.check(self.keys[-1], self.tree.root())
                self.has_met_earlier |= checkpoint is self.earlier
        if trusted_key and self.size == self.checkpoint.size:
            require(any(key.text == trusted_key for key in self.keys), "the trusted key never signed it")


def verify(bundle: Iterable[bytes], trusted_key: str | None, earlier: Checkpoint | None) -> Verifier:
    lines = (line for line in bundle if line.strip())
    with failing_at(None):
        verifier = Verifier(json.loads(next(lines, b"").decode(), object_pairs_hook=unique), earlier)
        verifier.check_checkpoints(trusted_key)
    for line in lines:
        with failing_at(verifier.size + 1):
            members = json.loads(line.decode(), object_pairs_hook=unique)
            if "gap" in members:
                verifier.skip(members, trusted_key)
            else:
                verifier.add(members)
        with failing_at(None):
            verifier.check_checkpoints(trusted_key)
    if verifier.size < max(verifier.checkpoint.size, earlier.size if earlier else 0):
        raise Failure("it is missing", verifier.size + 1)
    if verifier.open_gap:
        raise Failure("it is left out of the period", verifier.open_gap)
    if verifier.citing:
        raise Failure("its erasure is left out", verifier.citing[min(verifier.citing)][0])
    if earlier and not verifier.has_met_earlier:
        raise Failure("the slice has no proof for the saved checkpoint")
    return verifier


def main() -> int:
    parser = argparse.ArgumentParser(description="Verifies a deedlog bundle.")
    parser.add_argument("bundle", type=Path)
    parser.add_argument("--verifier-key", type=Key, help="a key that the ledger has, or once had")
    parser.add_argument("--checkpoint", type=Path, help="a checkpoint saved earlier")
    args = parser.parse_args()
    try:
        earlier = args.checkpoint and Checkpoint(args.checkpoint.read_text(encoding="utf-8"))
        with args.bundle.open("rb") as bundle:
            verified = verify(bundle, args.verifier_key and args.verifier_key.text, earlier)
    except Failure as failure:
        print(json.dumps({"ok": False, "first_bad_seq": failure.seq, "error": str(failure)}))
        return 1
    except (OSError, ValueError) as error:
        parser.error(f"a file cannot be read: {error}")
    report = {
        "ok": True,
        "entries": verified.entries,
        "erased": verified.erased,
        "first_bad_seq": None,
        "trusted_own_key": args.verifier_key is None,
        "content_withheld": verified.withheld,
    }
    print(json.dumps(report))
    return 0


if __name__ == "__main__":
    sys.exit(main())

"""docs/examples/verify_bundle.py and `deedlog verify` give the same verdict, and the right one."""

import base64

import msgpack
import pytest
from bundles import Signer, b64, exported, forge, verdict
from harness import notes

TEXT = {"content": b"text"}


def erasure(*ranges, kind="ledger.erased"):
    return {"kind": kind, "facts": {"seqs": list(ranges)}}


def change(facts):
    return {"kind": "ledger.signer_changed", "facts": facts}


def nested(depth):
    return {"k": nested(depth - 1)} if depth else 0


@pytest.fixture
def whole(deedlog):
    deedlog.append(notes(5))
    return exported(deedlog)


def test_a_real_call_and_awkward_numbers_verify_in_another_language(deedlog):
    folder, server = deedlog.filesystem()
    deedlog.configure({"fs": server})
    deedlog.run("call", "tool-read", "fs:list_directory", "--json_args", f'{{"path": "{folder}"}}')
    facts = '{"z": 1.5777777777770001, "odd": 9007199254740993, "a": ["绿茶", null]}'
    deedlog.run("append", stdin=f'{{"kind": "custom.n", "facts": {facts}, "content": {{"n": {10**30}}}}}')
    key = deedlog.run("verifier-key").stdout.strip()
    size = len(deedlog.entries())
    for flags in [(), ("--no-content",)]:
        assert verdict(deedlog, exported(deedlog, *flags), "--verifier-key", key) == ("ok", size, 0)
    assert verdict(deedlog, exported(deedlog), "--verifier-key", Signer(1).key) == ("bad", None)


def test_a_real_erasure_passes_in_both(deedlog, whole):
    deedlog.run("erase", "--seq", 2, "--reason", "asked", "--yes")
    for flags in [(), ("--no-content",)]:
        assert verdict(deedlog, exported(deedlog, *flags)) == ("ok", 6, 1)


def test_each_field_of_an_entry_altered_is_named_by_both(deedlog, whole):
    record = msgpack.unpackb(base64.b64decode(whole[3]["record"]))
    others = [2, 4, record[2] + 1, "id", "custom.other", "stream", "actor", {"n": 99}, bytes(32)]
    records = [[*record[:index], other, *record[index + 1 :]] for index, other in enumerate(others)]
    changes = [{"record": b64(msgpack.packb(altered))} for altered in records]
    changes += [{"hash": "0" * 64}, {"salt": b64(bytes(16))}, {"content": b64(b"{}")}, {"remark": "x"}]
    changes += [{"salt": None, "content": None}, {"salt": None, "content": None, "erased_by": 5}]
    for altered in changes:
        assert verdict(deedlog, [*whole[:3], whole[3] | altered, *whole[4:]]) == ("bad", 3), altered


def test_each_field_of_the_header_altered_is_refused_by_both(deedlog, whole):
    for altered, seq in [
        ({"deedlog_bundle": 2}, None),
        ({"origin": "example.org/1"}, None),
        ({"verifier_key": Signer(1).key}, None),
        ({"origin": "example.org/1", "verifier_key": Signer(1).key}, 1),
        ({"checkpoint": forge(*[TEXT] * (len(whole) - 1))[0]["checkpoint"]}, None),
        ({"content_withheld": True}, 1),
    ]:
        assert verdict(deedlog, [whole[0] | altered, *whole[1:]]) == ("bad", seq), altered


def test_entries_removed_moved_or_cut_are_named_by_both(deedlog, whole):
    last = len(whole) - 1
    swapped = list(whole)
    swapped[2:4] = whole[3], whole[2]
    for lines, seq in [
        ([], None),
        (whole[:1], 1),
        (whole[:1] + whole[2:], 1),
        (whole[:3] + whole[4:], 3),
        (whole[:-1], last),
        (whole[:-1] + ['{"record": "'], last),
        (whole + whole[-1:], last + 1),
        (swapped, 2),
    ]:
        assert verdict(deedlog, lines) == ("bad", seq)


HAND_OVER = Signer(1).hand_over(Signer(2))
FORGED = {
    "empty": (forge(), ("ok", 0, 0)),
    "erased": (forge(TEXT | {"erased_by": 3}, TEXT, erasure([1, 2])), ("ok", 3, 1)),
    "erasure_of_another": (forge(TEXT | {"erased_by": 3}, TEXT, erasure([2, 2])), ("bad", 1)),
    "erasure_overlaps": (forge(TEXT | {"erased_by": 2}, erasure([1, 1], [1, 1])), ("bad", 1)),
    "erasure_look_alike": (forge(TEXT | {"erased_by": 2}, erasure([1, 1], kind="custom.e")), ("bad", 1)),
    "rules_erased": (forge(TEXT | {"kind": "rules.declared", "erased_by": 2}, erasure([1, 1])), ("bad", 1)),
    "rotated": (forge(TEXT, change(HAND_OVER), signer=2), ("ok", 2, 0)),
    "retired_key_signs": (forge(TEXT, change(HAND_OVER)), ("bad", None)),
    "self_appointed": (forge(TEXT, change(Signer(2).hand_over(Signer(2))), signer=2), ("bad", 2)),
    "time_goes_back": (forge({"time": 5}, {"time": 4}), ("bad", 2)),
    "deepest_facts": (forge({"facts": nested(32)}), ("ok", 1, 0)),
    "facts_too_deep": (forge({"facts": nested(33)}), ("bad", 1)),
    "largest_facts": (forge({"facts": {"k": "x" * 16378}}), ("ok", 1, 0)),
    "facts_too_large": (forge({"facts": {"k": "x" * 16379}}), ("bad", 1)),
    "binary_fact": (forge({"facts": {"k": b"x"}}), ("bad", 1)),
    "float32_fact": (forge({"facts": {"k": 0.5}, "packing": {"use_single_float": True}}), ("bad", 1)),
}


@pytest.mark.parametrize("name", FORGED)
def test_a_well_chained_bundle_from_another_writer_is_judged_alike(deedlog, name):
    lines, expected = FORGED[name]
    assert verdict(deedlog, lines, "--verifier-key", Signer(1).key) == expected


def test_a_saved_checkpoint_catches_a_rollback_and_a_fork_in_both(deedlog):
    saved = deedlog.root / "saved"
    saved.write_text(forge(TEXT, TEXT)[0]["checkpoint"])
    assert verdict(deedlog, forge(TEXT, TEXT, TEXT), "--checkpoint", saved) == ("ok", 3, 0)
    assert verdict(deedlog, forge(TEXT), "--checkpoint", saved) == ("bad", 2)
    assert verdict(deedlog, forge(TEXT, {"content": b"other"}, TEXT), "--checkpoint", saved) == ("bad", None)

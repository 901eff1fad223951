"""Outside clocks show a ledger that was written with its own set back, or ahead."""

import base64
import json
from pathlib import Path

import pytest
from bundles import forge
from harness import eventually, notes
from litewitness import Litewitness
from timestamp_authority import Authority

YEAR = 365 * 86400


@pytest.fixture
def authority(deedlog):
    with Authority(deedlog.root / "authority") as running:
        deedlog.configure(timestamp_authorities=[{"url": running.url}])
        yield running


def set_clock(deedlog, offset):
    """For the next node, and for deedlog alone."""
    deedlog.run("stop", status=None)
    [library] = Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1")
    deedlog.env |= {
        "LD_PRELOAD": str(library),
        "FAKETIME": offset,
        "FAKETIME_DONT_FAKE_MONOTONIC": "1",
        "NO_FAKE_STAT": "1",
    }


def stamps(deedlog):
    return [entry for entry in deedlog.entries() if entry["kind"] == "ledger.timestamped"]


def standing(deedlog):
    return deedlog.json("status")["timestamp_authorities"][0]


@pytest.mark.parametrize(
    "made", [{}, {"key": "ec", "digest": "sha384", "digits": 3}, {"digest": "sha512"}], ids=str
)
def test_a_checkpoint_is_stamped_unasked_and_openssl_accepts_the_token(deedlog, made):
    with Authority(deedlog.root / "authority", **made) as authority:
        deedlog.configure(timestamp_authorities=[authority.url])
        deedlog.append(notes(3))
        [stamp] = eventually(lambda: stamps(deedlog))
        deedlog.run("checkpoint")
        deedlog.run("stop")
    (authority.folder / "data").write_text(stamp["facts"]["checkpoint"])
    (authority.folder / "token").write_bytes(base64.b64decode(stamp["facts"]["token"]))
    assert b"OK" in authority.openssl(
        "ts", "-verify", "-data", "data", "-in", "token", "-token_in", "-CAfile", "ca.pem"
    )
    verdict = deedlog.json("verify", "--timestamp-ca", authority.ca, "--max-skew", "5m")
    # A stamp is no reason for another.
    assert (verdict["entries"], verdict["times"]["covered"], verdict["times"]["stamps"]) == (4, 3, 1)
    assert (
        not verdict["times"]["trusted_own_certificates"] and "--timestamp-ca" in deedlog.run("verify").stdout
    )


@pytest.mark.parametrize(("offset", "side"), [("-365d", "before"), ("+365d", "after")])
def test_a_clock_that_was_a_year_off_fails(deedlog, authority, offset, side):
    set_clock(deedlog, offset)
    deedlog.append(notes(3))
    deedlog.run("export", "--to", bundle := deedlog.root / "bundle")
    set_clock(deedlog, "+0")
    for source in [(), ("--bundle", bundle)]:
        assert deedlog.json("verify", *source)["times"]["widest_gap_seconds"] == pytest.approx(YEAR, abs=600)
        for command in ["verify", "replay"]:
            assert f"days {side}" in deedlog.json(command, *source, "--max-skew", "1h", status=1)["error"]


def test_a_later_period_is_judged_by_its_own_stamps_which_a_stop_does_not_miss(deedlog, authority):
    set_clock(deedlog, "-365d")
    deedlog.append(notes(3))
    set_clock(deedlog, "+0")
    deedlog.append(notes(3, start=3))
    eventually(lambda: len(stamps(deedlog)) == 2)
    deedlog.append(notes(3, start=6))
    end = deedlog.entries()[-1]["time"]
    deedlog.run("stop")
    deedlog.run("export", "--to", bundle := deedlog.root / "slice", "--start-time", "1d", "--end-time", end)
    verdict = deedlog.json("verify", "--bundle", bundle, "--max-skew", "5m", "--timestamp-ca", authority.ca)
    assert verdict["times"]["covered"] == verdict["signed"] - 1


def test_no_stamp_and_a_strangers_stamp_meet_no_demand(deedlog, authority):
    deedlog.append(notes(3))
    deedlog.run("stop")
    with Authority(deedlog.root / "stranger", key="ec") as stranger:
        assert "no time stamp" in deedlog.json("verify", "--timestamp-ca", stranger.ca, status=1)["error"]
    assert "no certificates" in deedlog.run("verify", "--timestamp-ca", deedlog.config, status=2).stderr

    def verdict(*events, flags=()):
        (deedlog.root / "forged").write_text("\n".join(map(json.dumps, forge(*events))))
        return deedlog.json("verify", "--bundle", deedlog.root / "forged", *flags, status=1)

    assert "--max-skew cannot be met" in verdict({}, flags=("--max-skew", "1h"))["error"]
    [stamp] = stamps(deedlog)
    taken = verdict({}, {}, {}, {"kind": stamp["kind"], "facts": stamp["facts"]})
    assert taken["first_bad_seq"] == 4 and "another history" in taken["error"]


@pytest.mark.parametrize(
    ("change", "says"),
    [
        (lambda reply: reply[:-1] + bytes([reply[-1] ^ 1]), "has signed it"),
        (lambda reply: reply.replace(b"\x18\x0f20", b"\x18\x0f19"), "has signed it"),
        (lambda _: bytes.fromhex("30053003020102"), "status 2"),
        (lambda _: b"<html>", "RFC 3161"),
    ],
    ids=["signature", "time", "refusal", "page"],
)
def test_a_bad_reply_is_not_recorded_and_the_node_tries_again(deedlog, authority, change, says):
    authority.change = change
    deedlog.append(notes(3))
    assert says in eventually(lambda: standing(deedlog)["problem"]) and stamps(deedlog) == []
    authority.change = lambda reply: reply
    eventually(lambda: standing(deedlog)["size"] == 3)
    assert standing(deedlog)["problem"] is None


def test_a_witness_shows_a_clock_that_was_set_back_and_its_first_cosignature_is_kept(deedlog):
    with Litewitness(deedlog.root / "witness") as witness:
        witness.admit(deedlog.run("verifier-key").stdout.strip())
        deedlog.configure(witnesses=[{"url": witness.url, "key": witness.key}])
        set_clock(deedlog, "-365d")
        deedlog.append(notes(3))
        set_clock(deedlog, "+0")
        [recorded] = eventually(lambda: stamps(deedlog))
        deedlog.append(notes(3, start=3))
        deedlog.run("stop")
    assert recorded["facts"]["checkpoint"].split("\n")[1] == "3"
    failed = deedlog.json("verify", "--witness", witness.key, "--max-skew", "1h", status=1)
    assert failed["first_bad_seq"] == 1 and "365 days before" in failed["error"]


def test_entries_that_were_never_stamped_fail_once_they_are_older_than_the_limit(deedlog, authority):
    deedlog.append(notes(3))
    eventually(lambda: stamps(deedlog))
    authority.change = lambda _: b""
    deedlog.append(notes(3, start=3))
    deedlog.run("stop")
    assert deedlog.json("verify", "--max-skew", "10m")["times"]["covered"] == 3
    set_clock(deedlog, "+1h")
    assert deedlog.json("verify", "--max-skew", "10m", status=1)["first_bad_seq"] == 5

"""Erasures, holds and revocations that came after a backup are in force after its restore."""

import shutil

import pytest
from canary import CANARY, UNCOMPRESSED, erase, holders
from gateway_node import GatewayNode
from harness import eventually, fetch, notes
from mcp_peers import Stdio, behind, code


@pytest.fixture
def key(deedlog):
    """Backs up three notes, the first with the canary, and this key."""
    deedlog.configure(**UNCOMPRESSED)
    words = (CANARY, "heldword", "plainword")
    deedlog.append([{"kind": "custom.note", "content": {"text": word}} for word in words])
    key = deedlog.key("bot", "agent")
    deedlog.run("backup", "--to", deedlog.root / "backup")
    return key


def restore(deedlog, backup="backup"):
    """After a crash, and the loss of the data directory. Gives what was repeated."""
    deedlog.run("stop")
    shutil.rmtree(deedlog.data)
    return deedlog.json("restore", "--from", deedlog.root / backup)["repeated"]


def hold(deedlog, *target):
    return deedlog.json("holds", "add", *target, "--reason", f"about {CANARY}")["id"]


def held(deedlog):
    return [hold["target"] for hold in deedlog.json("holds", "list")["holds"]]


def erased(deedlog):
    return [entry["seq"] for entry in deedlog.entries() if "erased_by" in entry]


def opens(url, key):
    return fetch(f"{url}/api/v1/activity", key)[0] == 200


def retain_for_a_second(deedlog):
    deedlog.run("stop")
    deedlog.configure(**UNCOMPRESSED, retention={"max_age": "1s"})
    return deedlog.serve()[1]


def test_orders_are_repeated_on_record_and_hold_no_text(deedlog, key):
    node, _ = deedlog.serve()
    erase(deedlog, "--seq", 1)
    hold(deedlog, "--seq", 2)
    deedlog.run("keys", "revoke", "bot")
    node.kill()
    node.wait()
    assert not holders(deedlog.root / "state")

    assert restore(deedlog) == {
        "erased": 1,
        "revoked": 1,
        "held": 1,
        "released": 0,
        "suspended": 0,
        "published": False,
        "rotated": False,
        "doubt": None,
    }
    assert not holders(deedlog.data)
    url = retain_for_a_second(deedlog)
    eventually(lambda: not holders(deedlog.data, "plainword"))
    assert not opens(url, key) and holders(deedlog.data, "heldword")
    assert held(deedlog) == ["entry 2"] and deedlog.json("replay")["ok"]


def test_orders_outlast_one_restore_after_another(deedlog, key):
    deedlog.append([{"kind": "custom.note", "content": {"text": "laterword"}}])
    deedlog.run("backup", "--to", deedlog.root / "later")
    erase(deedlog, "--seq", 5)
    hold(deedlog, "--seq", 2)
    assert restore(deedlog)["erased"] == 0
    erase(deedlog, "--seq", 1)
    deedlog.run("holds", "release", deedlog.json("holds", "list")["holds"][0]["id"])

    assert restore(deedlog, "later")["doubt"] is None
    assert (erased(deedlog), held(deedlog)) == ([1, 5], [])


def test_an_order_touches_no_entry_or_key_that_has_since_taken_the_place_of_its_own(deedlog, key):
    deedlog.append(notes(4))
    erase(deedlog, "--seq", 7)
    hold(deedlog, "--seq", 8)
    deedlog.key("new", "viewer")
    deedlog.run("keys", "revoke", "new")
    restore(deedlog)
    deedlog.append(notes(4, start=10))
    deedlog.key("new", "viewer")
    deedlog.run("backup", "--to", deedlog.root / "later")
    assert restore(deedlog, "later") == {
        "erased": 0,
        "revoked": 0,
        "held": 0,
        "released": 0,
        "suspended": 0,
        "published": False,
        "rotated": False,
        "doubt": None,
    }


def test_a_hold_that_was_released_stays_released(deedlog, key):
    first = hold(deedlog, "--seq", 1)
    deedlog.run("backup", "--to", deedlog.root / "later")
    for id in (first, hold(deedlog)):
        deedlog.run("holds", "release", id)
    erase(deedlog, "--seq", 1)
    assert restore(deedlog, "later")["released"] == 1
    assert (erased(deedlog), held(deedlog)) == ([1], [])


def test_what_retention_erased_stays_erased_even_under_a_later_hold(deedlog, key):
    retain_for_a_second(deedlog)
    eventually(lambda: erased(deedlog) == [1, 2, 3] and not deedlog.json("status")["erasures_owed"])
    hold(deedlog)
    assert restore(deedlog)["erased"] == 3 and not holders(deedlog.data)


def test_another_ledger_of_the_same_user_is_left_alone(deedlog, key):
    other = {"env": {"DEEDLOG_DATA": str(deedlog.root / "other")}}
    deedlog.append(notes(3), **other)
    erase(deedlog, "--seq", 2, **other)
    deedlog.run("stop", **other)
    assert restore(deedlog)["doubt"] is None and erased(deedlog) == []


def test_a_trial_copy_does_not_get_round_a_hold(deedlog, key):
    trial = {"env": {"DEEDLOG_DATA": str(deedlog.root / "trial")}}
    deedlog.run("restore", "--from", deedlog.root / "backup", **trial)
    hold(deedlog, "--seq", 2)
    erase(deedlog, "--seq", 1)
    erase(deedlog, "--seq", 2, **trial)
    deedlog.run("stop", **trial)
    assert "entry 2" in restore(deedlog)["doubt"]
    assert (erased(deedlog), held(deedlog)) == ([1], ["entry 2"])


def test_a_node_that_starts_with_another_environment_keeps_the_first_copies_whole(deedlog, key):
    deedlog.run("stop")
    erase(deedlog, "--seq", 1, env={"XDG_STATE_HOME": str(deedlog.root / "editors")})
    assert restore(deedlog)["erased"] == 1


@pytest.mark.parametrize("harm", ["all lost", "one lost", "one damaged", "outdated"])
def test_where_orders_may_be_missing_the_restore_says_so(deedlog, key, harm):
    orders = deedlog.root / "state/deedlog/orders"
    outdated = shutil.copytree(orders, deedlog.root / "outdated")
    hold(deedlog)
    deedlog.run("backup", "--to", deedlog.root / "later")
    deedlog.run("keys", "revoke", "bot")
    deedlog.run("stop")
    [revocation] = orders.glob("*/*/6-*.json")
    if harm == "one lost":
        revocation.unlink()
    elif harm == "one damaged":
        revocation.write_text("{")
    else:
        shutil.rmtree(orders)
    if harm == "outdated":
        outdated.rename(orders)
    assert restore(deedlog, "later")["doubt"]
    assert not opens(deedlog.serve()[1], key)


def test_keys_and_retention_then_wait_for_the_owner(deedlog, key):
    deedlog.run("stop")
    shutil.rmtree(deedlog.root / "state/deedlog/orders")
    # The doubt outlasts the copies that the restored node makes, and a restart.
    for _ in range(2):
        assert restore(deedlog)["doubt"]
        deedlog.run("checkpoint")
    url = retain_for_a_second(deedlog)
    gateway = GatewayNode(deedlog, [url], deedlog.key("edge", "gateway"))
    for endpoint in (url, gateway.url):
        status, body = fetch(f"{endpoint}/mcp", key, b"{}")
        assert status == 401 and "suspended" in body["error"]
    assert [key["suspended"] for key in deedlog.json("keys", "list")["keys"]] == [True, False]
    assert "deedlog confirm restore" in deedlog.run("status").stdout
    assert not deedlog.json("confirm", "clock")["confirmed"]
    hold(deedlog, "--seq", 2)
    assert erased(deedlog) == []

    assert deedlog.json("confirm", "restore")["confirmed"]
    assert opens(url, key) and deedlog.json("status")["unconfirmed"] == []
    eventually(lambda: fetch(f"{gateway.url}/mcp", key, b"{}")[0] != 401)
    eventually(lambda: erased(deedlog)[:2] == [1, 3])
    assert deedlog.json("replay")["ok"]


def test_a_node_with_nowhere_to_keep_orders_works_and_says_so(deedlog):
    deedlog.env["XDG_STATE_HOME"] = "/proc/nowhere"
    deedlog.append(notes(1))
    assert erase(deedlog, "--seq", 1)["owed"] == []
    assert "/proc/nowhere" in deedlog.json("status")["orders_problem"]


def test_an_order_that_a_restore_would_miss_unnoticed_is_reported(deedlog, key):
    orders = deedlog.root / "state/deedlog/orders"
    away = orders.rename(deedlog.root / "away")
    orders.touch()
    assert "a restore would undo it" in deedlog.run("keys", "revoke", "bot", status=1).stderr
    orders.unlink()
    away.rename(orders)
    deedlog.run("keys", "revoke", "bot")
    assert restore(deedlog)["revoked"] == 1


def test_a_retired_signing_key_stays_retired(deedlog, key):
    def public_key():
        return deedlog.run("verifier-key").stdout.split("+", 2)[2]

    retired = public_key()
    deedlog.run("signing-key", "rotate")
    assert restore(deedlog)["rotated"]
    assert public_key() != retired and deedlog.json("verify")["ok"]


def test_an_approval_that_was_used_after_the_backup_is_not_used_again(deedlog):
    fixture = behind(deedlog, approval={"require_for": ["destructive"]})

    def shred():
        client = Stdio(deedlog)
        result = client.declare("destructive", "fx:shred")
        client.close()
        return result

    deedlog.run("approvals", "approve", shred()["structuredContent"]["approval_id"])
    deedlog.run("backup", "--to", deedlog.root / "backup")
    shred()
    restore(deedlog)
    assert code(shred()) == "approval_required" and len(fixture.calls("shred")) == 1
    assert deedlog.json("replay")["ok"]


def test_a_holders_revocation_is_repeated_unless_the_backup_has_its_end(deedlog, key):
    deedlog.run("keys", "revoke", "oauth:back")
    deedlog.run("keys", "readmit", "oauth:back")
    deedlog.run("backup", "--to", deedlog.root / "later")
    deedlog.run("keys", "revoke", "oauth:gone")
    assert restore(deedlog, "later")["revoked"] == 1
    assert [it["name"] for it in deedlog.json("keys", "list")["keys"]] == ["bot", "oauth:gone"]

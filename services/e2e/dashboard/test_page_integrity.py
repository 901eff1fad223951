"""The page's Integrity view: what follows the ledger, its check, and its downloads."""

from browser import button, downloaded, go_to, sign_in, sign_in_with_key
from harness import notes, published_call
from litewitness import Litewitness
from playwright.sync_api import expect


def copy(page, kind):
    return page.locator(".copies li").filter(has=page.get_by_text(kind, exact=True))


def test_the_record_is_verified_and_what_is_downloaded_verifies_elsewhere(deedlog, page):
    deedlog.append(published_call("a", tool="t"))
    sign_in(page, deedlog, "Integrity")
    button(page, "Verify").click()
    expect(page.get_by_text("The record is whole.")).to_be_visible()
    page.get_by_label("Entry number").fill("2")
    for name, flag in (("Checkpoint", "--checkpoint"), ("Bundle", "--bundle"), ("Receipt", "--receipt")):
        assert deedlog.json("verify", flag, downloaded(page, name))["ok"]


def test_a_checkpoint_fits_the_bundle_that_was_downloaded_before_it(deedlog, page):
    sign_in(page, deedlog, "Integrity")
    verify = ["verify", "--bundle", downloaded(page, "Bundle"), "--checkpoint"]
    deedlog.append(notes(3))
    page.reload()
    assert deedlog.json(*verify, downloaded(page, "Checkpoint"))["ok"]
    error = deedlog.json(*verify, downloaded(page, "Newest checkpoint"), status=1)["error"]
    assert "older than the saved checkpoint" in error and "rolled back" not in error


def test_damage_is_told_in_plain_words_until_a_later_check_passes(deedlog, page):
    deedlog.configure(storage={"compression": False})
    deedlog.append([{"kind": "custom.note", "content": {"text": "canary1" + "x" * 40_000}}])
    # A start moves the log to table files.
    for command in ("stop", "checkpoint", "stop"):
        deedlog.run(command)
    sign_in(page, deedlog, "Integrity")
    [table] = [file for file in deedlog.data.glob("ledger/*.sst") if b"canary1" in file.read_bytes()]
    whole = table.read_bytes()
    table.write_bytes(whole.replace(b"canary1", b"canary9"))

    button(page, "Bundle").click()
    expect(page.get_by_role("alert")).to_contain_text("nothing was saved")
    button(page, "Verify").click()
    finding = page.get_by_role("status").filter(has_text="The record does not verify.")
    expect(finding).to_contain_text("is not as it was written")
    expect(finding).not_to_contain_text("Corruption")
    go_to(page, "Activity")
    page.reload()
    page.get_by_role("link", name="See what it found").click()
    expect(finding).to_be_visible()

    table.write_bytes(whole)
    button(page, "Verify").click()
    expect(page.get_by_text("The record is whole.")).to_be_visible()
    expect(finding).to_have_count(0)


def test_a_witness_is_shown_level_and_then_out_of_reach(deedlog, page):
    with Litewitness(deedlog.root / "witness") as witness:
        witness.admit(deedlog.run("verifier-key").stdout.strip())
        deedlog.run("stop")
        deedlog.configure(witnesses=[{"url": witness.url, "key": witness.key}])
        sign_in(page, deedlog, "Integrity")
        expect(copy(page, "witness")).to_contain_text("up to date")
        expect(page.locator(".tile").last).to_contain_text("cosigned by every witness")
        assert deedlog.json("verify", "--bundle", downloaded(page, "Bundle"), "--witness", witness.key)["ok"]
    deedlog.append(notes(3))
    expect(copy(page, "witness")).to_contain_text("behind")
    expect(copy(page, "witness").locator("small")).to_be_visible()


def test_a_relay_and_a_follower_are_shown_level_and_then_behind(clusters, page):
    cluster = clusters("local")
    follower = cluster.join(signs=False)
    sign_in_with_key(page, cluster.first.url, cluster.key)
    go_to(page, "Integrity")
    for kind in ("relay", "follower"):
        expect(copy(page, kind)).to_contain_text("up to date")
    expect(copy(page, "follower")).to_contain_text(follower.name())
    follower.process.kill()
    cluster.first.append(notes(3))
    expect(copy(page, "follower")).to_contain_text("3 behind")
    expect(copy(page, "relay")).to_contain_text("up to date")

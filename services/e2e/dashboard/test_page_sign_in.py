"""Who gets into the page, and what they are offered."""

import pytest
from browser import anchor, button, downloaded, go_to, link, rows, sign_in, sign_in_with_key, type_into, visit
from certificates import flags, issue, serve
from harness import published_call
from mcp_peers import Http, Stdio, behind
from playwright.sync_api import expect


def live_keys(deedlog):
    return [key["name"] for key in deedlog.json("keys", "list")["keys"] if not key["revoked_at"]]


def test_a_link_opens_the_port_and_signs_in_once(deedlog, page, chromium):
    deedlog.run("activity", "list")
    assert deedlog.json("status")["listen"] is None
    once = link(deedlog)
    assert once.startswith(f"http://{deedlog.json('status')['listen']}/#")
    page.goto(once)
    expect(page.get_by_text("No calls yet")).to_be_visible()
    assert "code" not in page.url
    with chromium.new_page() as other:
        other.goto(once)
        expect(other.get_by_role("alert")).to_contain_text("used already")


def test_signing_out_revokes_the_key_of_a_link(deedlog, page):
    sign_in(page, deedlog)
    button(page, "Sign out").click()
    expect(button(page, "Sign in")).to_be_visible()
    [key] = deedlog.json("keys", "list")["keys"]
    assert key["revoked_at"] and key["expires_at"]


def test_a_key_is_offered_what_its_role_allows_until_it_is_revoked(deedlog, page):
    url = deedlog.serve()[1]
    deedlog.append(published_call("a", content={"reason": "a private reason"}, tool="t"))
    sign_in_with_key(page, url, "dl_wrong")
    expect(page.get_by_role("alert")).to_contain_text("unknown")
    sign_in_with_key(page, url, deedlog.key("guest", "viewer"))
    views = page.get_by_role("navigation", name="Views").get_by_role("link")
    expect(views).to_have_text(["Activity", "Runs", "Integrity"])
    expect(rows(page)).to_have_count(1)
    expect(page.get_by_text("a private reason")).to_have_count(0)
    go_to(page, "Integrity")
    expect(button(page, "Bundle without content")).to_be_visible()
    expect(button(page, "Bundle")).to_have_count(0)
    deedlog.run("keys", "revoke", "guest")
    expect(button(page, "Sign in")).to_be_visible()


def test_an_unused_link_leaves_no_key_and_a_second_one_revokes_the_first(deedlog, page, new_page):
    link(deedlog)
    assert deedlog.json("keys", "list")["keys"] == []
    sign_in(new_page(), deedlog)
    [other_browser] = live_keys(deedlog)
    sign_in(page, deedlog)
    [first] = set(live_keys(deedlog)) - {other_browser}
    sign_in(page.context.new_page(), deedlog)
    [second] = set(live_keys(deedlog)) - {other_browser}
    assert second != first and other_browser in live_keys(deedlog)
    expect(page.locator(".account")).to_contain_text(second)


def test_a_link_does_not_revoke_a_key_that_was_pasted(deedlog, page):
    sign_in_with_key(page, deedlog.serve()[1], deedlog.key("mine", "admin"))
    expect(page.locator(".account")).to_contain_text("mine")
    page.goto(link(deedlog))
    expect(page.locator(".account")).to_contain_text("browser:")
    assert "mine" in live_keys(deedlog)


@pytest.mark.parametrize("way", ["link", "link in another tab", "key"])
def test_a_shared_link_keeps_its_filters_through_a_sign_in(deedlog, page, way):
    shared = f"{deedlog.serve()[1]}/#/activity?status=error&tool=t"
    page.goto(shared)
    expect(button(page, "Sign in")).to_be_visible()
    if way == "key":
        sign_in_with_key(page, shared, deedlog.key("guest", "viewer"))
    else:
        page = page if way == "link" else page.context.new_page()
        page.goto(link(deedlog))
    expect(page.get_by_label("Status", exact=True)).to_have_value("error")
    assert page.url == shared


@pytest.mark.parametrize("scopes", [[], ["--server", "fx"], ["--max-class", "read"]])
@pytest.mark.parametrize("role", ["agent", "viewer", "auditor", "reviewer"])
def test_all_that_a_key_is_offered_works(deedlog, page, role, scopes):
    behind(deedlog)
    url = deedlog.serve()[1]
    key = deedlog.key("guest", role, *scopes)
    (Http(url, key) if role == "agent" else Stdio(deedlog)).declare("read", "fx:echo", {"text": "hello"})
    Stdio(deedlog).call("commit_memory", canonical_text="Perhaps", confidence=0.1)
    refused = []
    page.on("response", lambda response: response.status >= 400 and refused.append(response.url))
    sign_in_with_key(page, url, key)
    rows(page).filter(has_text="fx:echo").get_by_role("link").click()
    with page.expect_download():
        button(page, "Receipt").first.click()
    page.keyboard.press("Escape")

    searches = role != "viewer"
    expect(page.get_by_role("searchbox")).to_have_count(2 * searches)
    if searches:
        type_into(page, "Filter by text", "hello")
        expect(rows(page)).to_have_count(1)
        type_into(page, "Search everything", "hello")
        expect(page.locator("mark").first).to_be_visible()
    for view in page.get_by_role("navigation", name="Views").get_by_role("link").all():
        view.click()
        expect(view).to_have_attribute("aria-current", "page")
        expect(page.get_by_label("Loading")).to_have_count(0)
        if view.inner_text().startswith("Inbox"):
            expect(page.get_by_role("article")).to_have_count(1)
            expect(button(page, "Accept")).to_have_count(int("read" not in scopes))
    expect(page.get_by_label("Entry number")).to_have_count(int(role != "agent" and not scopes))
    downloaded(page, "Checkpoint")
    assert refused == []


def test_a_link_signs_in_over_tls(deedlog, new_page):
    authority = issue(deedlog.root / "tls")
    url = serve(deedlog, *flags(deedlog.root / "tls"))
    from_afar = link(
        deedlog, "--url", url, "--ca", authority, env={"DEEDLOG_KEY": deedlog.key("far", "auditor")}
    )
    for number, (address, name) in enumerate([(link(deedlog), "browser:"), (from_afar, "far")], 1):
        assert address.startswith(f"{url}/#")
        page = new_page(ignore_https_errors=True)
        page.goto(address)
        expect(page.locator(".account")).to_contain_text(name)
        deedlog.append(published_call(f"c{number}", tool="t"))
        expect(rows(page)).to_have_count(number)


def test_a_follower_takes_a_key_or_its_link_and_offers_no_change(clusters, page):
    cluster = clusters("local")
    key = cluster.first.key("boss", "admin")
    follower = cluster.join(signs=False)
    refusal = follower.run("dashboard", status=None)
    assert refusal.returncode and "with a key of your own" in refusal.stderr
    page.goto(link(follower, "--url", follower.url, env={"DEEDLOG_KEY": key}))
    expect(page.get_by_text("This node is a follower")).to_be_visible()

    cluster.first.append(published_call("a", tool="t", run_id="r"))
    Stdio(cluster.first).call("commit_memory", canonical_text="Perhaps", confidence=0.1)
    expect(rows(page)).to_have_count(2)
    go_to(page, "Inbox")
    expect(page.get_by_role("article")).to_have_count(1)
    expect(button(page, "Accept")).to_have_count(0)
    visit(page, "runs?id=r")
    anchor(page, "See the undo plan").click()
    expect(page.locator(".planned")).to_have_count(1)
    page.keyboard.press("Escape")

    button(page, "Sign out").click()
    sign_in_with_key(page, follower.url, key)
    go_to(page, "Integrity")
    expect(page.get_by_role("main")).to_contain_text("Rolefollower")

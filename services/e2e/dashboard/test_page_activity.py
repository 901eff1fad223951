"""The page's Activity and Integrity views."""

from browser import button, go_to, rows, sign_in
from harness import published_call
from playwright.sync_api import expect


def test_a_call_appears_live_and_opens_to_its_arguments_result_and_entries(deedlog, work, page):
    sign_in(page, deedlog)
    expect(page.get_by_text("No calls yet")).to_be_visible()
    arguments = ["--json_args", '{"path":"plan.txt"}', "--reason", "See the plan"]
    deedlog.run("call", "tool-read", "fs:read_text_file", *arguments)
    expect(rows(page)).to_contain_text(["successfs:read_text_filereadSee the plan"])

    page.keyboard.press("j")
    page.keyboard.press("Enter")
    drawer = page.get_by_role("dialog")
    decided = next(entry for entry in deedlog.entries() if entry["kind"] == "intent.decided")
    for text in ('"path": "plan.txt"', "Friday", decided["hash"]):
        expect(drawer).to_contain_text(text)
    page.keyboard.press("Escape")
    expect(drawer).to_have_count(0)
    expect(rows(page).get_by_role("link")).to_be_focused()


def test_filters_stand_in_the_url_and_a_row_leaves_when_it_no_longer_matches(deedlog, page):
    deedlog.append(published_call("a", "running", tool="slow") + published_call("b", "error", tool="bad"))
    sign_in(page, deedlog)
    page.get_by_label("Status", exact=True).select_option("running")
    assert page.url.endswith("#/activity?status=running")
    page.reload()
    expect(rows(page)).to_contain_text(["slow"])
    expect(rows(page)).to_have_count(1)
    deedlog.append(published_call("a")[1:])
    expect(page.get_by_text("No call matches")).to_be_visible()
    page.goto(page.url.replace("running", "fine"))
    expect(page.get_by_role("alert")).to_contain_text("status must be one of")


def test_a_restart_of_the_node_loses_no_row_and_no_sign_in(deedlog, page):
    node, url = deedlog.serve()
    sign_in(page, deedlog)
    deedlog.append(published_call("a", tool="before"))
    expect(rows(page)).to_have_count(1)
    node.kill()
    expect(page.get_by_text("Reconnecting…")).to_be_visible()
    expect(rows(page)).to_have_count(1)

    # With no `serve.json`, the node that this starts has no port, so the page cannot have heard.
    (deedlog.data / "serve.json").unlink()
    deedlog.append(published_call("b", tool="meanwhile"))
    deedlog.run("dashboard", "--port", url.rsplit(":", 1)[1])
    expect(page.get_by_text("Reconnecting…")).to_have_count(0)
    deedlog.append(published_call("c", tool="after"))
    expect(rows(page).get_by_role("link")).to_have_text(["after", "meanwhile", "before"])


def test_a_flood_leaves_one_page_of_rows_and_the_rest_a_click_away(deedlog, page):
    sign_in(page, deedlog)
    expect(page.get_by_text("No calls yet")).to_be_visible()
    deedlog.append(event for n in range(1000) for event in published_call(f"c{n}", tool=f"t{n}"))
    expect(rows(page).get_by_role("link")).to_have_text([f"t{n}" for n in range(999, 899, -1)])
    expect(page.get_by_text("100 of 1,000 rows")).to_be_visible()
    button(page, "Older").click()
    expect(rows(page).get_by_role("link")).to_have_text([f"t{n}" for n in range(899, 799, -1)])


def test_the_record_is_verified_and_what_is_downloaded_verifies_elsewhere(deedlog, page):
    deedlog.append(published_call("a", tool="t"))
    sign_in(page, deedlog, "Integrity")
    button(page, "Verify").click()
    expect(page.get_by_text("The record is whole.")).to_be_visible()
    page.get_by_label("Entry number").fill("2")
    for name, flag in (("Bundle", "--bundle"), ("Receipt", "--receipt"), ("Checkpoint", "--checkpoint")):
        with page.expect_download() as download:
            button(page, name).click()
        assert deedlog.json("verify", flag, download.value.path())["ok"]


def test_no_view_is_wider_than_a_phone(deedlog, page):
    deedlog.append(published_call("a", content={"reason": "r" * 900}, tool="t" * 120, run_id="n" * 120))
    page.set_viewport_size({"width": 360, "height": 700})
    sign_in(page, deedlog)
    for view in ("Activity", "Inbox", "Memory", "Runs", "Integrity"):
        go_to(page, view)
        expect(page.get_by_label("Loading")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") == 360, view

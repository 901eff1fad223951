"""What a reviewer does in the page: approvals, pins, memory and undo."""

import json

from browser import button, go_to, rows, sign_in
from mcp_peers import Stdio, behind
from playwright.sync_api import expect


def test_an_approval_releases_a_held_call_and_a_denial_does_not(deedlog, page):
    fixture = behind(deedlog, approval={"require_for": ["write"]})
    agent = Stdio(deedlog, "--agent", "editor")
    exact = {"amount": 123456789012345678901234567890}
    sign_in(page, deedlog, "Inbox")
    for arguments, answer in (({"amount": 1}, "Deny"), (exact, "Approve")):
        assert (
            agent.declare("write", "fx:save", arguments)["structuredContent"]["code"] == "approval_required"
        )
        held = page.get_by_role("article")
        expect(held).to_contain_text(f'"amount": {arguments["amount"]}')
        button(held, answer).click()
        expect(page.get_by_text("Nothing waits for you")).to_be_visible()
        assert fixture.calls("save") == []
        result = agent.declare("write", "fx:save", arguments)
        assert result.get("isError", False) == (answer == "Deny")
    assert len(fixture.calls("save")) == 1

    go_to(page, "Activity")
    rows(page).filter(has_text="success").get_by_role("link").click()
    expect(page.get_by_role("dialog")).to_contain_text("Approved bybrowser:")


def test_a_changed_tool_shows_its_difference_and_is_approved_in_place(deedlog, page):
    behind(deedlog, era="2025-11-25")
    sign_in(page, deedlog, "Inbox")
    Stdio(deedlog).declare("write", "fx:add_tool", {"name": "newcomer"})
    change = page.get_by_role("article")
    expect(change.locator("ins").filter(has_text="newcomer").first).to_be_visible()
    button(change, "Approve change").click()
    expect(page.get_by_text("Nothing waits for you")).to_be_visible()
    assert {tool["state"] for tool in deedlog.json("tools", "list")["tools"]} == {"pinned"}


def test_a_memory_is_confirmed_found_corrected_undone_and_forgotten(deedlog, page):
    agent = Stdio(deedlog)

    def recalled():
        pack = agent.call("context_pack", query="name")["structuredContent"]
        return [memory["canonical_text"] for memory in pack["relevant_memories"]]

    first = agent.call("commit_memory", canonical_text="My name is Ana")["structuredContent"]
    agent.call("commit_memory", canonical_text="My name is Bea")
    sign_in(page, deedlog, "Inbox")
    expect(page.locator("del")).to_have_text("Ana")
    button(page, "Accept").click()
    expect(page.get_by_text("Nothing waits for you")).to_be_visible()
    assert recalled() == ["My name is Bea"]

    go_to(page, "Memory")
    for label, text, found in (
        ("As of", str(first["seq"]), "Ana"),
        ("As of", "", "Bea"),
        ("Search", "name", "Bea"),
    ):
        page.get_by_label(label).fill(text)
        page.keyboard.press("Enter")
        expect(page.locator(".memory .prose")).to_have_text([f"My name is {found}"])
    page.locator(".memory").click()
    drawer = page.get_by_role("dialog")
    button(drawer, "Correct").click()
    drawer.get_by_label("Text").fill("my password is hunter2")
    button(drawer, "Save correction").click()
    expect(drawer.get_by_role("alert")).to_contain_text("unsafe secret storage")
    drawer.get_by_label("Text").fill("My name is Cleo")
    button(drawer, "Save correction").click()
    expect(drawer.locator("ins")).to_have_text(["Cleo"])
    assert recalled() == ["My name is Cleo"]

    button(drawer, "Undo last change").click()
    expect(drawer.locator(".statement")).to_have_text("My name is Bea")
    button(drawer, "Forget").click()
    button(drawer, "Forget it").click()
    expect(button(drawer, "Restore")).to_be_visible()
    assert recalled() == []


def test_enter_straight_after_clearing_a_box_does_not_bring_its_text_back(deedlog, page):
    sign_in(page, deedlog, "Memory")
    box = page.get_by_label("As of")
    notice = page.get_by_text("as it stood at 2h")
    box.fill("2h")
    box.press("Enter")
    expect(notice).to_be_visible()
    # All in one task, so the page is drawn between the two but hears no `hashchange`.
    clear_and_submit = """async (box) => {
        box.value = "";
        box.dispatchEvent(new Event("input"));
        await Promise.resolve();
        box.form.requestSubmit();
        return location.hash;
    }"""
    assert box.evaluate(clear_and_submit) == "#/memory"
    expect(notice).to_have_count(0)


def test_a_run_is_undone_from_its_plan(deedlog, page):
    work, server = deedlog.filesystem()
    plan = work / "plan.txt"
    plan.write_text("Friday")
    path = {"path": {"$from": "/arguments/path"}}
    recipe = {
        "snapshot": {"tool": "read_text_file", "arguments": path},
        "undo": {
            "tool": "write_file",
            "arguments": path | {"content": {"$from": "/snapshot/content/0/text"}},
        },
    }
    deedlog.configure({"fs": server | {"tools": {"write_file": recipe}}})
    overwrite = json.dumps({"path": "plan.txt", "content": "Never"})
    deedlog.run("call", "tool-destructive", "fs:write_file", "--json_args", overwrite, "--run", "night/7")

    sign_in(page, deedlog, "Runs")
    page.get_by_role("link", name="night/7").click()
    button(page, "Undo 1 step").click()
    assert plan.read_text() == "Never"
    button(page, "Apply the undo").click()
    expect(page.get_by_text("1 step undone.")).to_be_visible()
    assert plan.read_text() == "Friday"
    expect(button(page, "Undo 1 step")).to_have_count(0)

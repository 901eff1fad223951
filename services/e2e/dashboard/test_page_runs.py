"""A run as a conversation, with its output and its diffs."""

import json
import re

from browser import anchor, button, go_to, sign_in, visit
from harness import published_call
from playwright.sync_api import expect
from story import run, two_turns
from workspace import Agent


def test_an_empty_ledger_says_how_to_connect_an_agent(machine, page):
    for view in ("Activity", "Runs"):
        sign_in(page, machine, view)
        expect(page.get_by_role("main")).to_contain_text("deedlog init --write")


def test_a_run_reads_as_a_conversation_and_goes_on_live(machine, page):
    agent = two_turns(machine)
    machine.session("codex", folder=machine.home).send("prompt", prompt="Elsewhere")
    sign_in(page, machine, "Runs")
    listed = page.locator("tbody tr")
    expect(listed).to_contain_text(["Elsewhere", f"Move the launch to Monday{machine.project}claude"])
    for name in ("claude", str(machine.project)):
        go_to(page, "Runs")
        expect(listed).to_have_count(2)
        anchor(page, name).click()
        expect(listed).to_have_count(1)
    anchor(page, "Move the launch to Monday").click()

    first = page.locator("#turn-1")
    expect(first.locator(".prompt")).to_contain_text("Move the launch to Monday")
    expect(first.locator(".command")).to_contain_text(["grep -r Friday", "sed -i"])
    expect(first.locator(".output")).to_have_text(["We ship on Friday at noon."])
    expect(first.locator(".file .path")).to_have_text(["notes.txt", "plan.txt"])
    expect(first.locator("del mark")).to_have_text(["Friday"])
    expect(first.locator("ins mark")).to_have_text(["Monday"])
    expect(page.locator("#turn-2 .file")).to_contain_text(["old.txtdeleted"])

    button(page, "Latest").click()
    agent.prompt("One more thing")
    run(agent, "echo fresh | tee new.txt")
    third = page.locator("#turn-3")
    expect(third.locator(".output")).to_have_text("fresh")
    expect(third.locator("ins")).to_be_in_viewport()

    button(page, "Files").click()
    expect(page.locator(".file .path")).to_have_text(["new.txt", "notes.txt", "old.txt", "plan.txt"])


def test_an_erased_run_leaves_the_screen(machine, page):
    agent = two_turns(machine)
    sign_in(page, machine)
    visit(page, f"runs?id={agent.id}")
    expect(page.locator("ins mark")).to_have_text(["Monday"])
    expect(page.locator(".output").first).to_contain_text("Friday")
    machine.run("erase", "--run", agent.id, "--reason", "asked", "--yes")
    for word in ("Monday", "Friday", "Tidy", "plan.txt"):
        expect(page.locator("body")).not_to_contain_text(word)


def test_a_long_run_draws_only_what_is_near_and_can_be_read_to_its_end(deedlog, page):
    calls = (published_call(f"c{n}", tool=f"t{n}", run_id="long", **{"class": "read"}) for n in range(5000))
    deedlog.append(event for call in calls for event in call)
    sign_in(page, deedlog)
    visit(page, "runs?id=long")
    expect(page.locator(".call .tool").first).to_have_text("t0")
    button(page, "Latest").click()
    expect(page.get_by_text("t4999", exact=True)).to_be_in_viewport()
    expect(page.get_by_text("t0", exact=True)).to_have_count(0)
    assert page.locator(".call").count() < 200


def test_a_large_diff_is_paged_and_a_long_patch_is_drawn_in_parts(machine, page):
    agent = Agent(machine)
    agent.shell("seq 50000 > big.txt; for n in $(seq 100 219); do echo $n > f$n; done")
    sign_in(page, machine)
    visit(page, f"runs?id={agent.id}&tab=files")
    expect(page.get_by_text("121 files changed")).to_be_visible()
    button(page, "Show more of the 21 files left").click()
    expect(page.locator(".file")).to_have_count(121)
    button(page, "big.txt").click()
    big = page.locator(".file").first
    expect(big.locator("ins").first).to_have_text("1")
    page.locator(".file").nth(1).scroll_into_view_if_needed()
    expect(big.locator("ins").last).to_have_text("50000")
    assert big.locator("ins").count() < 1000


def test_a_run_or_a_call_whose_id_is_dots_opens(deedlog, page):
    deedlog.append(published_call("..", content={"reason": "two dots"}, tool="t", run_id=".."))
    sign_in(page, deedlog, "Runs")
    anchor(page, "..").click()
    page.get_by_title("Open the call").click()
    expect(page.get_by_role("dialog")).to_contain_text("two dots")


def test_an_imported_run_has_its_own_dates_and_old_rows_their_time_of_day(deedlog, new_page):
    march_2020_us = 1_583_296_500 * 10**6
    deedlog.append(published_call("a", tool="t", run_id="published", occurred_at=march_2020_us))
    row = {"id": "b", "type": "tool_call", "status": "success", "timestamp": "2020-03-04T04:35:00Z"}
    export = deedlog.root / "export.jsonl"
    export.write_text(json.dumps(row | {"tool_name": "t", "session_id": "imported"}))
    deedlog.run("import", export)
    page = new_page(timezone_id="UTC")
    for view in ("Activity", "Runs"):
        sign_in(page, deedlog, view)
        expect(page.locator("td.time")).to_have_text(["Mar 4, 2020, 04:35"] * 2)


def test_a_hit_leads_to_its_call_in_a_long_run(deedlog, page):
    contents = [{"arguments": {"word": f"needle{n}x"}} for n in range(300)]
    calls = (published_call(f"c{n}", tool="t", run_id="long", content=it) for n, it in enumerate(contents))
    deedlog.append(event for call in calls for event in call)
    sign_in(page, deedlog)
    visit(page, "search?text=needle151x")
    anchor(page, "In its run").click()
    expect(page.locator(".found a[title='Open the call']")).to_have_attribute("href", re.compile("row=c151$"))
    expect(page.locator(".found")).to_be_in_viewport()


def test_a_return_in_a_diff_is_spelled_out_only_where_lines_differ_in_it(machine, page):
    (machine.project / "dos.txt").write_bytes(b"one\r\ntwo\r\n")
    (machine.project / "mixed.txt").write_bytes(b"one\n")
    agent = Agent(machine)
    agent.prompt("Edit")
    run(agent, r"sed -i s/two/three/ dos.txt; printf 'one\r\n' > mixed.txt")
    sign_in(page, machine)
    visit(page, f"runs?id={agent.id}")
    expect(page.locator(".patch ins")).to_have_text(["three", r"one\u{d}"])

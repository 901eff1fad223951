"""What a reviewer does to memory in the page."""

import pytest
from browser import button, go_to, middle_of, sign_in, type_into, visit
from mcp_peers import Stdio
from models import MODEL, embedded, fetch_model
from playwright.sync_api import expect


def commit(agent, text, **fields):
    return agent.call("commit_memory", canonical_text=text, **fields)["structuredContent"]["memory"]["id"]


def active(deedlog):
    return sorted(memory["canonical_text"] for memory in deedlog.json("memory", "list")["memories"])


def open_memory(page, deedlog, memory):
    sign_in(page, deedlog)
    visit(page, f"memory?id={memory}")
    return page.get_by_role("dialog")


def test_a_memory_is_confirmed_corrected_taken_back_and_forgotten(deedlog, page):
    agent = Stdio(deedlog)
    commit(agent, "My name is Ana")
    commit(agent, "My name is Bea")
    sign_in(page, deedlog, "Inbox")
    expect(page.locator("blockquote")).to_contain_text("My name is Ana")
    button(page, "Accept").dblclick()
    expect(page.get_by_text("Nothing waits for you")).to_be_visible()
    assert active(deedlog) == ["My name is Bea"]

    go_to(page, "Memory")
    page.locator(".memory").click()
    drawer = page.get_by_role("dialog")
    button(drawer, "Correct").click()
    drawer.get_by_label("Text").fill("my password is hunter2")
    button(drawer, "Save correction").click()
    expect(drawer.get_by_role("alert")).to_contain_text("unsafe secret storage")
    drawer.get_by_label("Text").fill("My name is Cleo")
    button(drawer, "Save correction").click()
    expect(drawer.locator("ins")).to_have_text(["Cleo"])
    expect(drawer.get_by_role("status")).to_contain_text("Saved.")
    assert active(deedlog) == ["My name is Cleo"]

    button(drawer, "Go back to the text before").dblclick()
    button(drawer, "Yes, go back to the text before").dblclick()
    expect(drawer.locator(".statement")).to_have_text("My name is Bea")
    button(drawer, "Forget").click()
    button(drawer, "Forget it").click()
    expect(button(drawer, "Restore")).to_be_visible()
    assert active(deedlog) == []


def test_each_button_says_what_it_does_and_a_retired_memory_can_be_restored(deedlog, page):
    agent = Stdio(deedlog)
    commit(agent, "My name is Ana")
    deedlog.run("memory", "confirm", memory := commit(agent, "My name is Bea"))
    drawer = open_memory(page, deedlog, memory)
    for verb, other, left in (("Retire", "This comes back", "Ana"), ("Restore", "This is superseded", "Bea")):
        button(drawer, verb).click()
        expect(drawer.locator(".ask blockquote")).to_contain_text([other])
        expect(drawer.locator(".ask blockquote")).to_contain_text(["My name is Ana"])
        button(drawer, f"Yes, {verb.lower()}").dblclick()
        expect(button(drawer, f"Yes, {verb.lower()}")).to_have_count(0)
        assert active(deedlog) == [f"My name is {left}"]


def test_an_erased_memory_offers_nothing(deedlog, page):
    memory = commit(Stdio(deedlog), "My name is Ana")
    deedlog.run("memory", "forget", memory)
    drawer = open_memory(page, deedlog, memory)
    expect(button(drawer, "Restore")).to_be_visible()
    deedlog.run("erase", "--memory", memory, "--reason", "asked", "--yes")
    expect(page.locator("body")).not_to_contain_text("Ana")
    expect(drawer.get_by_role("button")).to_have_count(1)


def test_a_correction_names_its_own_author_and_all_that_it_would_replace(deedlog, page):
    first = Stdio(deedlog, "--agent", "first")
    commit(first, "My name is Ana")
    memory = commit(first, "I live in Lisbon")
    Stdio(deedlog, "--agent", "second").call(
        "correct_memory", memory_id=memory, canonical_text="My name is Bea"
    )
    sign_in(page, deedlog, "Inbox")
    card = page.get_by_role("article")
    expect(card.locator("header")).to_contain_text("agent:second")
    expect(card.locator("blockquote")).to_contain_text(
        ["Lisbon", "It would supersede this by agent:firstMy name is Ana"]
    )
    button(card, "Accept").click()
    expect(page.get_by_text("Nothing waits for you")).to_be_visible()
    visit(page, f"memory?id={memory}")
    expect(page.locator(".timeline > li")).to_contain_text(["Written by agent:second", "by agent:first"])


def test_a_card_whose_rivals_change_gives_way_to_a_new_one_below(deedlog, page):
    agent = Stdio(deedlog)
    commit(agent, "My name is Bea", confidence=0.1)
    sign_in(page, deedlog, "Inbox")
    place = middle_of(button(page, "Accept"))
    commit(agent, "My name is Ana")
    expect(page.get_by_role("article")).to_contain_text("My name is Ana")
    page.mouse.click(*place)
    expect(page.locator(".slot")).to_contain_text(["was answered, or has changed", "It would supersede this"])
    assert active(deedlog) == ["My name is Ana"]


def test_typed_text_outlasts_a_selection_a_closed_drawer_and_anothers_edit(deedlog, page):
    memory = commit(Stdio(deedlog), "The launch is on Friday", title="Launch on Friday")
    drawer = open_memory(page, deedlog, memory)
    button(drawer, "Correct").click()
    text = drawer.get_by_label("Text")
    text.fill("The launch is on Monday")
    page.mouse.move(*middle_of(text))
    page.mouse.down()
    page.mouse.move(20, 300)
    page.mouse.up()
    expect(text).to_have_value("The launch is on Monday")
    page.mouse.click(20, 300)
    expect(drawer).to_have_count(0)
    page.locator(".memory").click()
    expect(text).to_have_value("The launch is on Monday")

    deedlog.run("memory", "correct", memory, "The launch is on Sunday")
    expect(drawer.locator(".ask blockquote")).to_have_text("The launch is on Sunday")
    expect(button(drawer, "Save correction")).to_be_disabled()
    button(drawer, "Go on with my text").click()
    button(drawer, "Save correction").click()
    expect(drawer.locator(".statement")).to_have_text("The launch is on Monday")
    expect(drawer.get_by_role("heading", level=2)).to_have_text("Launch on Friday")

    button(drawer, "Correct").click()
    text.fill("There is no launch")
    deedlog.run("memory", "forget", memory)
    expect(drawer.locator(".notice blockquote")).to_have_text("There is no launch")


@pytest.mark.parametrize("locale", ["en-US", "de-DE", "ja-JP"])
def test_as_of_reads_what_the_page_prints(deedlog, new_page, locale):
    deedlog.append({"kind": "custom.note"} for _ in range(1200))
    memory = commit(Stdio(deedlog), "My name is Ana")
    page = new_page(locale=locale, timezone_id="Asia/Kolkata")
    sign_in(page, deedlog, "Memory")
    clock = page.locator(".memory time").inner_text()
    page.locator(".memory").click()
    entry = page.locator(".timeline header .muted").inner_text().split("entry ")[1]
    page.keyboard.press("Escape")
    type_into(page, "As of", entry)
    banner = page.locator(".notice")
    expect(banner).to_contain_text(f"after entry {entry}")
    moment = banner.locator("time").inner_text()
    # The correction must be printed as a later second.
    page.wait_for_timeout(1000)
    deedlog.run("memory", "correct", memory, "My name is Bea")

    for typed in (clock, entry, moment):
        banner.get_by_role("link").click()
        expect(page.locator(".memory .prose")).to_have_text("My name is Bea")
        type_into(page, "As of", typed)
        expect(page.locator(".memory .prose")).to_have_text("My name is Ana")
        expect(banner.locator("time")).to_have_text(moment)


def test_enter_straight_after_clearing_a_box_does_not_bring_its_text_back(deedlog, page):
    sign_in(page, deedlog, "Memory")
    notice = page.get_by_text("as it stood at")
    type_into(page, "As of", "2h")
    expect(notice).to_be_visible()
    # All in one task, so the page is drawn between the two but hears no `hashchange`.
    clear_and_submit = """async (box) => {
        box.value = "";
        box.dispatchEvent(new Event("input"));
        await Promise.resolve();
        box.form.requestSubmit();
        return location.hash;
    }"""
    assert page.get_by_label("As of").evaluate(clear_and_submit) == "#/memory"
    expect(notice).to_have_count(0)


def test_a_search_is_live_can_be_paged_and_is_no_run(deedlog, page):
    agent = Stdio(deedlog)
    sign_in(page, deedlog, "Memory")
    type_into(page, "Search memories", "lantern")
    for number in range(50):
        commit(agent, f"lantern {number}")
    expect(page.locator(".memory")).to_have_count(48)
    page.get_by_role("link", name="More matches").click()
    expect(page.locator(".memory")).to_have_count(2)
    deedlog.run("memory", "search", "lantern", "--limit", 50)
    page.locator(".memory").first.click()
    expect(page.get_by_role("dialog")).to_contain_text("No run was handed this")


def test_a_trace_can_be_paged_to_its_last_run(deedlog, page):
    agent = Stdio(deedlog)
    memory = commit(agent, "My name is Ana")
    for number in range(203):
        agent.call("context_pack", query="name", agent_run_id=f"r{number}")
    drawer = open_memory(page, deedlog, memory)
    expect(drawer).to_contain_text("Handed to 203 runs")
    button(drawer, "Show earlier runs").click()
    expect(drawer.get_by_label("Runs that were handed it").locator("> li")).to_have_count(203)


def test_with_the_model_a_memory_is_found_by_its_meaning(deedlog, page):
    fetch_model(deedlog)
    deedlog.configure(search={"model": MODEL})
    agent = Stdio(deedlog)
    for text in ("I am allergic to peanuts", "My sister lives in Lisbon"):
        commit(agent, text)
    embedded(deedlog)
    sign_in(page, deedlog, "Memory")
    type_into(page, "Search memories", "which foods must be avoided")
    expect(page.locator(".memory .prose").first).to_have_text("I am allergic to peanuts")
    go_to(page, "Integrity")
    expect(page.get_by_role("main")).to_contain_text(MODEL)


def test_a_new_title_is_shown_with_its_revision(deedlog, page):
    memory = commit(Stdio(deedlog), "Tabs rule")
    deedlog.run("memory", "correct", memory, "Tabs rule", "--title", "Indentation")
    drawer = open_memory(page, deedlog, memory)
    expect(drawer.locator(".timeline")).to_contain_text("Its title becomes “Indentation”.")
    button(drawer, "Go back to the text before").click()
    expect(drawer.locator(".ask")).to_contain_text("Its title becomes “Tabs rule”.")

"""The page's Activity view, and its search."""

from datetime import UTC, datetime, timedelta, timezone

from browser import anchor, button, downloaded, go_to, rows, sign_in, type_into, visit
from harness import published_call
from playwright.sync_api import expect
from story import run, two_turns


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


def call_at(name, moment, status="success"):
    return published_call(name, status, tool=name, occurred_at=int(moment.timestamp() * 10**6))


def test_a_day_or_a_range_is_picked_in_the_browsers_zone_and_by_keyboard(deedlog, new_page):
    zone = timezone(timedelta(hours=5, minutes=30))
    midnight = datetime(2020, 3, 4, tzinfo=zone)
    hour = timedelta(hours=1)
    moments = {"before": midnight - hour, "early": midnight + hour, "late": midnight + 23 * hour}
    moments["after"] = midnight + 45 * 24 * hour
    deedlog.append(event for name, moment in moments.items() for event in call_at(name, moment))
    page = new_page(timezone_id="Asia/Kolkata")
    sign_in(page, deedlog)
    names = rows(page).get_by_role("link")
    bars = page.get_by_role("toolbar").get_by_role("link")
    expect(bars).to_have_count(3)
    button(page, "Status").focus()
    for key in ("Tab", "ArrowLeft"):
        page.keyboard.press(key)
    expect(anchor(page, "Mar 4, 2020, 00:00:00: 2 calls")).to_be_focused()
    page.keyboard.press("Enter")
    expect(names).to_have_text(["late", "early"])

    for fields, found in (
        ({"First day": "2020-03-03"}, ["before"]),
        (
            {"First day": "2020-03-03", "From": "22:00", "Last day": "2020-03-04", "Until": "02:00"},
            ["early", "before"],
        ),
    ):
        page.get_by_label("Time", exact=True).select_option("range")
        for label, value in fields.items():
            page.get_by_label(label).fill(value)
        button(page, "Show").press("Enter")
        expect(names).to_have_text(found)


def test_yesterdays_failed_calls_are_two_choices_away(deedlog, new_page):
    noon = datetime(2020, 3, 4, 12, tzinfo=UTC)
    day = timedelta(days=1)
    deedlog.append(call_at("old", noon - 2 * day, "error") + call_at("today", noon, "error"))
    deedlog.append(call_at("failed", noon - day, "error") + call_at("fine", noon - day))
    page = new_page(timezone_id="UTC")
    page.clock.set_fixed_time(noon)
    sign_in(page, deedlog)
    page.get_by_label("Time", exact=True).select_option("yesterday")
    page.get_by_label("Status", exact=True).select_option("error")
    expect(rows(page).get_by_role("link")).to_have_text(["failed"])


def test_rows_leave_an_age_filter_as_they_grow_old(deedlog, page):
    sign_in(page, deedlog)
    visit(page, "activity?start_time=10s")
    deedlog.append(published_call("a", tool="brief"))
    expect(rows(page)).to_have_count(1)
    expect(page.get_by_text("No call matches")).to_be_visible()


def test_a_paused_list_stands_still_and_has_one_count_of_new_calls(deedlog, page):
    deedlog.append(published_call("a", tool="first"))
    sign_in(page, deedlog)
    button(page, "Pause").click()
    deedlog.append(event for n in range(150) for event in published_call(f"c{n}", tool="later"))
    expect(page.get_by_text("150 new calls since")).to_be_visible()
    expect(rows(page)).to_have_count(1)
    expect(page.locator(".tile strong").first).to_have_text("1")
    expect(page.get_by_text("1 of 1 row")).to_be_visible()
    button(page, "Resume").click()
    expect(page.get_by_text("100 of 151 rows")).to_be_visible()


def test_a_call_that_is_recorded_late_does_not_enter_a_paused_list(deedlog, page):
    deedlog.append(published_call("a", tool="first"))
    sign_in(page, deedlog)
    button(page, "Pause").click()
    deedlog.append(call_at("late", datetime.now(UTC) - timedelta(hours=1)))
    expect(page.get_by_text("1 new call since")).to_be_visible()
    expect(rows(page)).to_have_count(1)
    for status in ("error", ""):
        page.get_by_label("Status").select_option(status)
        expect(rows(page)).to_have_count(0 if status else 2)


def test_older_rows_take_the_place_of_those_that_leave_a_status(deedlog, page):
    deedlog.append(event for n in range(130) for event in published_call(f"c{n}", "running", tool="t"))
    sign_in(page, deedlog)
    visit(page, "activity?status=running")
    expect(page.get_by_text("100 of 130 rows")).to_be_visible()
    deedlog.append(published_call(f"c{n}")[1] for n in range(30, 130))
    expect(rows(page)).to_have_count(30)


def test_the_file_filter_is_live(machine, page):
    agent = two_turns(machine)
    sign_in(page, machine)
    visit(page, "activity?file=new.txt")
    expect(page.get_by_text("No call matches")).to_be_visible()
    run(agent, "touch new.txt")
    expect(rows(page)).to_contain_text(["touch new.txt"])


def test_an_erased_calls_text_leaves_its_row_and_its_drawer(deedlog, page):
    deedlog.append(
        published_call("a", content={"reason": "private", "arguments": {"x": "private"}}, tool="t")
    )
    sign_in(page, deedlog)
    button(page, "Pause").click()
    rows(page).get_by_role("link").click()
    expect(page.get_by_role("dialog")).to_contain_text("private")
    deedlog.run("erase", "--call", "a", "--reason", "asked", "--yes")
    expect(page.locator("body")).not_to_contain_text("private")
    expect(rows(page)).to_contain_text("erased")


def test_calls_are_filtered_by_file_source_and_project_and_exported_so(machine, page):
    two_turns(machine)
    machine.append(published_call("a", tool="published", project_id="alpha"))
    sign_in(page, machine)
    page.get_by_label("Source").select_option("hook")
    expect(rows(page)).to_have_count(3)
    anchor(page, "Clear").click()
    for label, value, found in (("File", "notes.txt", "sed -i"), ("Project", "alpha", "published")):
        button(page, "More filters").click()
        type_into(page, label, value)
        expect(rows(page)).to_have_count(1)
        expect(rows(page)).to_contain_text(found)
        assert len(downloaded(page, "JSON").read_text().splitlines()) == 1
        page.get_by_title("Remove this filter").click()


def test_one_box_searches_prompts_calls_and_memories_and_is_live(machine, page):
    two_turns(machine)
    sign_in(page, machine)
    page.keyboard.press("/")
    page.keyboard.type("monday\n")
    hits = page.get_by_label("Hits").get_by_role("listitem")
    expect(hits).to_contain_text(["claude:Bash", "Prompt"])
    machine.run("memory", "add", "We ship on Mondays")
    expect(hits.locator("mark")).to_have_text(["Monday"] * 3)
    expect(anchor(hits.first, "Open the memory")).to_be_visible()
    anchor(hits.last, "In its run").click()
    expect(page.locator("#turn-1 .prompt")).to_be_in_viewport()

    machine.append({"kind": "custom.note", "content": {"text": f"lantern {n}"}} for n in range(60))
    type_into(page, "Search everything", "lantern")
    expect(hits).to_have_count(50)
    button(page, "Show older hits").click()
    expect(hits).to_have_count(60)


def test_no_view_is_wider_than_a_phone(deedlog, page):
    deedlog.append(published_call("a", content={"reason": "r" * 900}, tool="t" * 120, run_id="n" * 120))
    page.set_viewport_size({"width": 360, "height": 700})
    sign_in(page, deedlog)
    for view in ("Activity", "Inbox", "Memory", "Runs", "Rules", "Integrity"):
        go_to(page, view)
        expect(page.get_by_label("Loading")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") == 360, view
    visit(page, f"runs?id={'n' * 120}")
    expect(page.locator(".call")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") == 360

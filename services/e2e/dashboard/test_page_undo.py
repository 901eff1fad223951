"""An undo from the page does what its preview showed, and nothing else."""

import json

import pytest
from browser import anchor, button, link, sign_in, visit
from harness import published_call
from playwright.sync_api import expect
from story import files_of, run, two_turns
from undoing import BY_CALLS, RUN, Run, contents

FRIDAY = "Launch\nWe ship on Friday at noon.\n"
MONDAY = FRIDAY.replace("Friday", "Monday")


def apply(page, label, outcome):
    drawer = page.get_by_role("dialog")
    button(drawer, label).click()
    expect(drawer.get_by_role("status")).to_have_text(outcome)
    expect(drawer).to_contain_text("This is the plan that was applied")
    page.keyboard.press("Escape")


@pytest.mark.parametrize(
    ("name", "steps", "left"),
    [
        ("run", "2 steps", {"plan.txt": FRIDAY, "old.txt": "old\n"}),
        ("turn 2", "1 step", {"plan.txt": MONDAY, "notes.txt": "moved\n", "old.txt": "old\n"}),
        ("call", "1 step", {"plan.txt": FRIDAY}),
        ("file plan.txt", "1 step", {"plan.txt": FRIDAY, "notes.txt": "moved\n"}),
    ],
)
def test_a_part_of_a_run_is_undone_after_its_preview_and_redone(machine, page, name, steps, left):
    agent = two_turns(machine)
    done = files_of(machine)
    sign_in(page, machine)
    visit(page, f"runs?id={agent.id}")
    expect(page.get_by_role("link", name="Redo")).to_have_count(0)
    anchor(page, f"Undo {name}").first.click()
    expect(page.get_by_role("dialog")).to_contain_text(f"This would undo {steps}.")
    assert files_of(machine) == done
    apply(page, "Apply the undo", f"{steps} undone.")
    assert files_of(machine) == left

    anchor(page, f"Redo {name}").click()
    apply(page, "Apply the redo", f"{steps} redone.")
    assert files_of(machine) == done
    expect(page.get_by_role("link", name="Redo")).to_have_count(0)


def test_a_plan_that_has_changed_is_refused_and_shown_anew(machine, page):
    agent = two_turns(machine)
    sign_in(page, machine)
    visit(page, f"runs?id={agent.id}&plan=undo")
    drawer = page.get_by_role("dialog")
    expect(drawer).to_contain_text("This would undo 2 steps.")
    for name in "abc":
        run(agent, f"touch {name}")
    done = files_of(machine)
    button(drawer, "Apply the undo").dblclick()
    expect(drawer.get_by_role("alert")).to_contain_text("nothing was done")
    expect(drawer).to_contain_text("This would undo 5 steps.")
    assert files_of(machine) == done
    apply(page, "Apply the undo", "5 steps undone.")
    assert files_of(machine) == {"plan.txt": FRIDAY, "old.txt": "old\n"}


def test_an_erasure_does_not_swap_an_open_plan_for_another(machine, page):
    machine.append(published_call("other", tool="t", content={"arguments": {"a": 1}}))
    agent = two_turns(machine)
    sign_in(page, machine)
    visit(page, f"runs?id={agent.id}&plan=undo")
    drawer = page.get_by_role("dialog")
    expect(drawer).to_contain_text("This would undo 2 steps.")
    run(agent, "touch more")
    machine.run("erase", "--call", "other", "--reason", "asked", "--yes")
    expect(drawer.get_by_role("alert")).to_contain_text("no longer the plan that you opened")
    expect(button(drawer, "Apply the undo")).to_have_count(0)
    button(drawer, "Plan again").click()
    apply(page, "Apply the undo", "3 steps undone.")


def test_a_step_that_is_undone_in_part_says_so(machine, page):
    agent = two_turns(machine)
    run(agent, "echo a > one.txt; echo b > two.txt")
    (machine.project / "one.txt").write_text("mine")
    sign_in(page, machine)
    visit(page, f"runs?id={agent.id}&plan=undo&turn=2")
    expect(page.get_by_role("dialog")).to_contain_text("its other files are ready")
    apply(page, "Apply the undo", "1 step undone. 1 partly undone.")
    assert files_of(machine)["one.txt"] == "mine" and "two.txt" not in files_of(machine)


def test_a_plan_for_memory_has_the_texts_that_would_go_and_come_back(deedlog, page):
    deedlog.run("memory", "add", "My name is Ana", "--all-projects")
    agent = Run(deedlog)
    agent.remember("My name is Bea")
    sign_in(page, deedlog)
    visit(page, f"runs?id={RUN}")
    expect(page.locator(".call").first).to_contain_text("My name is Bea")
    anchor(page, "Undo run").click()
    drawer = page.get_by_role("dialog")
    expect(drawer).to_contain_text("Retire the memory: “My name is Bea”")
    expect(drawer).to_contain_text("“My name is Ana”")


def test_a_file_that_collides_is_left_alone_unless_it_is_forced(machine, page):
    agent = two_turns(machine)
    (machine.project / "plan.txt").write_text("mine")
    sign_in(page, machine)
    visit(page, f"runs?id={agent.id}&plan=undo&file={machine.project}/plan.txt")
    drawer = page.get_by_role("dialog")
    expect(drawer).to_contain_text("A later change collides")
    expect(button(drawer, "Apply the undo")).to_have_count(0)
    drawer.get_by_role("checkbox").check()
    expect(drawer).to_contain_text("by force: what was put there since goes")
    apply(page, "Apply the undo", "1 step undone.")
    assert files_of(machine)["plan.txt"] == FRIDAY


def test_a_background_node_undoes_with_the_config_that_the_page_was_opened_with(deedlog, page):
    work, server = deedlog.filesystem()
    (work / "plan.txt").write_text("Friday")
    config = deedlog.root / "agent.json"
    config.write_text(json.dumps({"mcpServers": {"fs": server | {"tools": BY_CALLS}}}))
    overwrite = json.dumps({"path": "plan.txt", "content": "Never"})
    call = ["call", "tool-destructive", "fs:write_file", "--json_args", overwrite, "--run", "night/7"]
    deedlog.run("--config", config, *call)
    assert deedlog.json("status")["background"]

    page.goto(link(deedlog, "--config", config))
    anchor(page, "Runs").click()
    anchor(page, "night/7").click()
    anchor(page, "Undo run").click()
    apply(page, "Apply the undo", "1 step undone.")
    assert (work / "plan.txt").read_text() == "Friday"
    expect(anchor(page, "Undo run")).to_have_count(0)


def test_a_plan_shows_every_step_with_its_files_name_and_what_will_happen(deedlog, files, page):
    folder = files / ("deep" * 30) / ("deeper" * 30)
    folder.mkdir(parents=True)
    agent = Run(deedlog)
    names = [f"file{n}.txt" for n in range(7)]
    for name in names:
        (folder / name).write_text("before")
        agent.write(str(folder / name), "after")
    agent.move("notes.txt", "old.txt")
    sign_in(page, deedlog)
    visit(page, f"runs?id={RUN}&plan=undo")
    steps = page.locator(".planned")
    expect(steps.locator(".path b")).to_have_text(names[::-1])
    words = ["Move old.txt back to notes.txt", *(f"Put back what {name} held before" for name in names[::-1])]
    expect(steps).to_contain_text(words)


def held_run(deedlog, files, **approval):
    """Two writes, whose undo needs approval."""
    agent = Run(deedlog)
    agent.write("plan.txt", "Never")
    agent.write("plan.txt", "Later")
    agent.close()
    deedlog.run("stop")
    server = deedlog.filesystem()[1] | {"tools": BY_CALLS}
    deedlog.configure({"fs": server}, approval={"require_for": ["destructive"], **approval})


def test_an_undo_that_needs_approval_reads_held_and_its_owner_finishes_it(deedlog, files, page):
    before = contents(files)
    held_run(deedlog, files)
    sign_in(page, deedlog)
    visit(page, f"runs?id={RUN}&plan=undo")
    expect(page.locator(".planned .badge")).to_have_text(["held", "held"])
    apply(page, "Approve and apply the undo", "2 steps undone.")
    assert contents(files) == before
    assert deedlog.rows()[0]["approved_by"].startswith("user:browser:")
    deedlog.run("replay")


def test_where_another_must_approve_an_undo_the_page_says_how_to_finish(deedlog, files, page):
    held_run(deedlog, files, ask_user=False)
    sign_in(page, deedlog)
    newest = deedlog.rows()[0]["id"]
    visit(page, f"runs?id={RUN}&plan=undo&call={newest}")
    drawer = page.get_by_role("dialog")
    button(drawer, "Apply, and ask for approval").click()
    command = drawer.locator("code").inner_text()
    assert (files / "plan.txt").read_text() == "Later"
    deedlog.run(*command.split()[1:])
    expect(drawer).to_contain_text("owner has approved it")
    button(drawer, "Plan again").click()
    expect(drawer.locator(".planned .badge")).to_have_text(["ready"])
    apply(page, "Apply the undo", "1 step undone.")
    assert (files / "plan.txt").read_text() == "Never"


def test_a_step_that_was_denied_reads_failed_and_not_once_it_is_planned_again(deedlog, files, page):
    held_run(deedlog, files, ask_user=False)
    sign_in(page, deedlog)
    visit(page, f"runs?id={RUN}&plan=undo&call={deedlog.rows()[0]['id']}")
    badge = page.locator(".planned .badge")
    button(page, "Apply, and ask for approval").click()
    expect(page.get_by_text("This is the plan that was applied")).to_be_visible()
    deedlog.run("approvals", "deny", deedlog.rows()[0]["id"])
    button(page, "Plan again").click()
    expect(badge).to_have_text(["failed"])
    button(page, "Apply the undo").click()
    expect(page.get_by_text("This is the plan that was applied")).to_be_visible()
    button(page, "Plan again").click()
    expect(badge).to_have_text(["held"])

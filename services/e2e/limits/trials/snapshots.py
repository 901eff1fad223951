"""Snapshots, and plans of files."""

import json
import uuid
from contextlib import contextmanager

from harness import published_call

from . import elsewhere, keeps


@contextmanager
def command(node, folder, line="./script"):
    """What is done meanwhile is the one command of a run that is named after the folder."""
    call = {"tool_name": "Bash", "tool_input": {"command": line}, "tool_use_id": "1", "tool_response": {}}
    call |= {"session_id": folder.name, "cwd": str(folder)}
    node.run("hook", "claude", stdin=json.dumps(call | {"hook_event_name": "PreToolUse"}))
    yield
    node.run("hook", "claude", stdin=json.dumps(call | {"hook_event_name": "PostToolUse"}))


def new_folder(node):
    folder = node.root / uuid.uuid4().hex
    folder.mkdir()
    return folder


@keeps("files that a plan lists")
def listed_files(node, count):
    with command(node, folder := new_folder(node)):
        for number in range(count):
            (folder / str(number)).touch()
    plan = node.json("undo", "--run", folder.name, "--apply")
    assert plan["total_files"] == count and not list(folder.iterdir())
    return len(plan["files"])


@keeps("files in a page of a diff")
def diffed_files(node, count):
    with command(node, folder := new_folder(node)):
        for number in range(count):
            (folder / str(number)).touch()
    return len(node.get("/diff", run_id=folder.name)["files"])


@keeps("a patch in such a page")
def patch(node, size):
    header = "diff --git a/a b/a\nnew file mode 100644\n--- /dev/null\n+++ b/a\n@@ -0,0 +1 @@\n+"
    with command(node, folder := new_folder(node)):
        for name, each in [("a", size - 1), ("b", size)]:
            (folder / name).write_text("\n".rjust(each - len(header)))
    within, beyond = node.get("/diff", run_id=folder.name)["files"]
    [whole] = node.get("/diff", run_id=folder.name, offset=1, whole=True)["files"]
    assert beyond["patch"] is None and len(whole["patch"]) == size
    return len(within["patch"])


@keeps("calls that such a page names as not shown")
def unseen(node, count):
    calls = [published_call(f"unseen{n}", run_id="unseen", origin={"source": "hook"}) for n in range(count)]
    node.append(event for call in calls for event in call)
    return len(node.get("/diff", run_id="unseen")["unseen"])


@keeps("configs that `deedlog dashboard` has added to a node")
def added_configs(node, count):
    folder = new_folder(node)
    for number in range(count):
        (folder / f"{number}.json").write_text("{}")
        node.run("dashboard", "--config", folder / f"{number}.json")
    return sum(str(folder) in (each["file"] or "") for each in node.get("/rules")["lists"])


@keeps("things that a plan lists as out of reach")
def unreached(node, count):
    with command(node, folder := new_folder(node), "touch " + " ".join(f"/out/{n}" for n in range(count))):
        pass
    *listed, more = node.json("undo", "--run", folder.name)["unreached"]
    assert more == "and 1 more"
    return len(listed)


@keeps("a text that is merged, or shown by lines")
def text(node, size):
    with command(node, folder := new_folder(node)):
        for each in [size - 1, size]:
            (folder / str(each)).write_text("\n".rjust(each))
    stat = node.run("diff", "--run", folder.name, "--stat").stdout.splitlines()
    return max(int(line.split()[0]) for line in stat[:-1] if "binary" not in line)


@keeps("the depth of a workspace")
def depth(node, count):
    with command(node, folder := new_folder(node)):
        folder.joinpath(*"d" * (count - 1)).mkdir(parents=True)
    files = node.json("undo", "--run", folder.name)["files"]
    return 1 + sum(file["reason"] is None for file in files)


elsewhere(
    "undoing and redoing one memory change",
    "services/e2e/undo/test_undo_memory.py",
    "test_a_change_is_undone_and_redone_twenty_times_and_then_refused",
)

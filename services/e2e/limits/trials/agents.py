"""Hooks, transcripts and spans."""

import json

from . import Refused, elsewhere, keeps, refuses

AGENTS = "services/e2e/agents"
POLICY = "services/policy/tests/calls"


def hook(node, client, **payload):
    text = json.dumps({"session_id": "limits", "cwd": "/"} | payload)
    return node.run("hook", client, stdin=text).stdout


@refuses("a hook's payload", "over the limit", works=8 * 2**20)
def payload(node, size):
    before = {"hook_event_name": "PreToolUse", "session_id": "limits", "tool_name": "Read"}
    if answer := node.run("hook", "claude", stdin=json.dumps(before).ljust(size)).stdout:
        raise Refused(answer)


@refuses("the depth of that payload", "recursion limit")
def payload_depth(node, depth):
    nested = json.loads("[" * (depth - 1) + "]" * (depth - 1))
    if answer := hook(node, "claude", hook_event_name="PreToolUse", tool_name="Read", tool_input=nested):
        raise Refused(answer)


@keeps("identical calls with no id that are open at once")
def identical_calls(node, count):
    call = {"tool_name": "glob", "tool_input": {"pattern": "*"}, "tool_response": {}}
    for event in ["BeforeTool"] * count + ["AfterTool"] * count:
        hook(node, "gemini", hook_event_name=event, **call)
    return sum(not row["imported"] for row in node.rows("--tool", "glob", "--status", "success"))


@refuses("a pause", "to 7d")
def pause(node, days):
    node.another().do("hook", "pause", f"{days}d")


@refuses("a line of a transcript", "unreadable", works=4 * 2**20)
def transcript_line(node, size):
    record = json.dumps({"type": "summary"})
    path = node.file("transcript.jsonl", f"{record}\n{record.ljust(size)}\n")
    if node.json("import", "--client", "claude", path)["unreadable_lines"]:
        raise Refused("unreadable")


elsewhere(
    "a prompt, or a call's arguments or result, from a hook, a transcript or a span",
    f"{POLICY}/client_tools.rs",
    "what_is_cut_fits_keeps_its_small_members_and_still_tells_two_apart",
)
for what in ("a shell command that is parsed", "commands within commands, as with `sudo` or `sh -c`"):
    elsewhere(what, f"{POLICY}/shell.rs", "a_line_beyond_the_limits_is_destructive_and_overflows_nothing")
for what in ("a batch of spans", "spans, attributes and values in a batch"):
    elsewhere(what, f"{AGENTS}/test_otlp.py", "test_a_batch_that_is_no_otlp_or_too_large_is_refused")

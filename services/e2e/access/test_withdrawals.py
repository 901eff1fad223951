"""An approval that is not yet used can be withdrawn, and the command line shows all that is approved."""

from mcp_peers import Stdio, behind, code, text
from rest import serve


def hold(deedlog):
    fixture = behind(deedlog, approval={"require_for": ["write"]})
    agent = Stdio(deedlog)
    return fixture, agent, agent.declare("write", "fx:save")["structuredContent"]["approval_id"]


def test_a_withdrawn_approval_is_a_denial_and_replays(deedlog):
    fixture, agent, held = hold(deedlog)
    assert "nobody has approved" in deedlog.run("approvals", "withdraw", held, status=1).stderr
    deedlog.run("approvals", "approve", held)
    assert "can be withdrawn" in deedlog.run("approvals", "deny", held, status=1).stderr
    deedlog.run("approvals", "withdraw", held, "--reason", "A slip")
    deedlog.run("approvals", "approve", held, status=1)
    refusal = agent.declare("write", "fx:save")
    assert code(refusal) == "approval_denied" and "A slip" in text(refusal) and not fixture.calls("save")
    [row] = deedlog.rows()
    assert (row["status"], row["approved_by"], row["denied_by"]) == ("blocked", None, "owner")
    deedlog.run("replay")


def test_an_approval_that_was_used_cannot_be_withdrawn(deedlog):
    _, agent, held = hold(deedlog)
    deedlog.run("approvals", "approve", held)
    agent.declare("write", "fx:save")
    assert "may have run" in deedlog.run("approvals", "withdraw", held, status=1).stderr


def test_held_calls_are_paged_to_their_end(deedlog):
    _, agent, first = hold(deedlog)
    second = agent.declare("write", "fx:save", {"n": 2})["structuredContent"]["approval_id"]
    page = serve(deedlog)[1].get("/approvals", limit=1)
    assert (page["total"], [held["id"] for held in page["approvals"]]) == (2, [first])
    rest = deedlog.json("approvals", "list", "--cursor", page["next_cursor"])
    assert ([held["id"] for held in rest["approvals"]], rest["next_cursor"]) == ([second], None)


def test_the_terminal_spells_out_hidden_text_and_names_what_a_memory_would_replace(deedlog):
    agent = Stdio(deedlog)
    agent.call("commit_memory", canonical_text="My name is Ana")
    hidden = "My name is Bea\U000e0041\u200b"
    waiting = agent.call("commit_memory", canonical_text=hidden)["structuredContent"]["confirmation_id"]
    for command in (["review"], ["show", waiting]):
        shown = deedlog.run("memory", *command).stdout
        assert (
            r"Bea\udb40\udc41\u200b" in shown
            and shown.isascii()
            and "would replace" in shown
            and "Ana" in shown
        )
    assert deedlog.json("memory", "show", waiting)["memory"]["canonical_text"] == hidden

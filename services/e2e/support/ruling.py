"""Rules, as a config and a policy's file hold them."""

import json

from mcp_peers import code


def rule(name, when, action, message=None):
    return {"name": name, "when": when, "action": action} | ({"message": message} if message else {})


def policy_file(deedlog, *rules, **approval):
    path = deedlog.root / "policy.json"
    path.write_text(json.dumps({"rules": rules, "approval": approval}))
    return path


def publish(deedlog, *rules, **approval):
    """Gives its version."""
    return deedlog.json("rules", "publish", policy_file(deedlog, *rules, **approval))["version"]


def save(client, **args):
    return client.declare("write", "fx:save", args)


def shred(client, **options):
    return client.declare("destructive", "fx:shred", **options)


def outcome(result):
    """`ran`, or the code of its refusal."""
    return code(result) if result.get("isError") else "ran"


def decisions(deedlog):
    return [entry for entry in deedlog.entries() if entry["kind"] == "intent.decided"]


REFUNDS = rule("big refunds", 'tool == "save" && args.amount > 500', "hold", "Finance approves these")
NO_SHREDDING = rule("no shredding", 'tool == "shred"', "deny", "Nothing is shredded here")

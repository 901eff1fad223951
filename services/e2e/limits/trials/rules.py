"""Rules, suspensions and webhooks."""

from rpc import Rpc
from ruling import policy_file, rule

from . import Refused, elsewhere, keeps, refuses

POLICY = "services/policy/tests/calls"


def try_draft(node, *rules):
    other = node.another()
    other.do("rules", "test", policy_file(other, *rules))


@refuses("rules in a config or a policy", "over 500 rules")
def rules(node, count):
    try_draft(node, *(rule(f"r{number}", "false", "deny") for number in range(count)))


@refuses("a rule's name", "1 to 100 bytes")
def name(node, size):
    try_draft(node, rule("n" * size, "false", "deny"))


@refuses("a rule's message", "at most 1000 bytes")
def message(node, size):
    try_draft(node, rule("r", "false", "deny", "m" * size))


@refuses("a condition", "over the limit")
def condition(node, size):
    try_draft(node, rule("r", "false".ljust(size), "deny"))


@refuses("the depth of a condition", "does not compile", far=2000)
def depth(node, brackets):
    try_draft(node, rule("r", "(" * brackets + "true" + ")" * brackets, "deny"))


@refuses("patterns in a config or a policy", "over 500 patterns")
def patterns(node, count):
    terms = [f"tool.matches('a{number}')" for number in range(count)]
    try_draft(node, *(rule(f"r{at}", " || ".join(terms[at : at + 20]), "deny") for at in range(0, count, 20)))


@refuses("what `join` or `replace` puts in", "at most 8 bytes")
def inserted(node, size):
    try_draft(node, rule("r", f"paths.join('{'-' * size}') == ''", "deny"))


@refuses("values of one word, as in a loop or in braces", "too large")
def values(node, count):
    found = node.another().json("rules", "check", "rm -rf {" + ",".join("d" * count) + "}")
    if found["decision"] != "allowed":
        raise Refused(found["message"])


@keeps("matching rules that a decision names")
def matching(node, count):
    other = node.another(rules=[rule(f"r{number}", "true", "hold") for number in range(count)])
    return len(other.json("rules", "check", "ls")["matched"])


@refuses("`require_for` in a policy", "at most 1000")
def required(node, count):
    other = node.another()
    other.do(
        "rules", "publish", policy_file(other, require_for=[f"server{number}" for number in range(count)])
    )


@keeps("suspensions that stand")
def suspensions(node, count):
    other = node.another().start()
    suspend = Rpc(other.url, other.admin).method("Controls/Suspend")
    for number in range(count - 1):
        suspend({"agent": f"agent{number}"})
    assert "at most" in other.run("suspend", "one-more", status=2).stderr
    return len(other.json("suspend", "--all")["suspensions"]) - 1


@refuses("a suspension's reason", "at most 1000 characters")
def reason(node, size):
    node.another().do("suspend", "bot", "--reason", "é" * size)


@refuses("webhooks", "over 32 webhooks")
def webhooks(node, count):
    node.another(webhooks=[{"url": "http://127.0.0.1:9/", "format": "slack"}] * count).do("rules", "list")


elsewhere(
    "the cost of a rule on one call",
    f"{POLICY}/conditions.rs",
    "work_beyond_the_limit_is_stopped_whatever_its_form",
)
elsewhere(
    "what a shell line expands to", f"{POLICY}/guards.rs", "a_line_beyond_a_limit_is_held_and_not_passed"
)

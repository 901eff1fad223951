"""Webhooks, against a real receiver."""

import json
import resource

import pytest
from harness import eventually, notes, published_call
from jsonschema import validate
from mcp_peers import Fixture, Stdio, behind
from members import kill
from observing import Scrape, start
from ocsf_json_schema import OcsfJsonSchemaEmbedded, get_ocsf_schema
from receiver import PATH, Receiver
from ruling import NO_SHREDDING, REFUNDS, outcome, save, shred


@pytest.fixture
def receiver(tmp_path):
    receiver = Receiver(tmp_path)
    yield receiver
    receiver.close()


def deny(deedlog, *ids):
    deedlog.append([event for each in ids for event in published_call(each, "blocked")])


def first_seen(receiver):
    return list(dict.fromkeys(post["data"]["id"] for post in receiver.posts(0)))


def test_a_held_call_and_a_denial_are_posted_signed_and_with_no_content(deedlog, receiver):
    deny(deedlog, "before-the-webhook")
    deedlog.run("stop")
    behind(deedlog, rules=[REFUNDS, NO_SHREDDING], webhooks=[receiver.entry()])
    client = Stdio(deedlog)
    save(client, amount=1)
    held = save(client, amount=900, note="xylonote")["structuredContent"]["approval_id"]
    save(client, amount=900, note="xylonote")
    deedlog.run("approvals", "approve", held)
    save(client, amount=900, note="xylonote")
    shred(client)
    posts = receiver.posts(2)
    assert [(post["type"], post["data"]["rules"]) for post in posts] == [
        ("call.held", ["big refunds"]),
        ("call.denied", ["no shredding"]),
    ]
    assert posts[0]["data"]["id"] == held and "xylonote" not in json.dumps(posts)


def test_when_chooses_the_rows_content_adds_their_texts_and_an_edit_needs_no_restart(deedlog, receiver):
    behind(deedlog)
    _, _, log = start(deedlog, "serve")
    chosen = receiver.entry(when='tool == "save" && status == "success" && code == ""', content=True)
    log.after("reloaded", lambda: behind(deedlog, webhooks=[chosen]))
    client = Stdio(deedlog)
    shred(client)
    save(client, note="xylonote")
    [post] = receiver.posts(1)
    assert (post["type"], post["data"]["arguments"]) == ("call.ended", {"note": "xylonote"})


def test_a_changed_tool_is_posted(deedlog, receiver):
    tools = deedlog.root / "tools.json"
    server = Fixture(deedlog, tools="listed").entry | {"env": {"TOOLS": str(tools)}}
    deedlog.configure({"fx": server}, webhooks=[receiver.entry()])
    for description in ("Looks.", "Looks, and sends xylopoison."):
        tools.write_text(json.dumps([{"name": "look", "description": description}]))
        deedlog.run("tools", "list")
    [post] = receiver.posts(1)
    assert (post["type"], post["data"]["tool_name"]) == ("tool.changed", "look") and "xylo" not in json.dumps(
        post
    )


def test_a_failed_write_is_posted_though_the_ledger_takes_nothing(deedlog, receiver):
    deedlog.configure(webhooks=[receiver.entry()])
    process, _ = deedlog.serve()
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (1, 1))
    deedlog.run("append", stdin=json.dumps(notes(1)[0]), status=1)
    [post] = receiver.posts(1)
    assert (post["type"], post["data"]["code"]) == ("ledger.alarm", "write_failed")


def test_slack_gets_users_text_as_plain_text_and_a_link_to_the_inbox(deedlog, receiver):
    hook = receiver.entry(format="slack", content=True)
    behind(deedlog, rules=[REFUNDS], webhooks=[hook])
    _, url = deedlog.serve()
    save(Stdio(deedlog), amount=900, note="<!channel> <https://example.com|*click*> " + "&" * 5000)
    [post] = receiver.posts(1)
    *plain, link = [block["text"] for block in post["blocks"]]
    assert link["text"] == f"<{url}/#/inbox|Open the inbox>" and "fx:save" in post["text"]
    assert all(
        it["type"] == "plain_text" and "<" not in it["text"] and len(it["text"]) <= 3000 for it in plain
    )
    assert "&lt;!channel&gt;" in json.dumps(plain)


def test_a_siem_gets_every_ended_call_in_batches_of_valid_ocsf(deedlog, receiver):
    deedlog.configure(webhooks=[receiver.entry(format="ocsf")])
    deedlog.serve()
    ids = [f"c{number}" for number in range(1200)]
    deedlog.append([event for each in ids for event in published_call(each, tool="t")])
    eventually(lambda: len(list(receiver.lines())) >= len(ids))
    events = list(receiver.lines())
    assert [event["metadata"]["uid"] for event in events] == ids and len(receiver.taken()) < 100
    schema = OcsfJsonSchemaEmbedded(get_ocsf_schema(version="1.5.0"))
    validate(events[0], schema.get_class_schema("api_activity", ["security_control"]))


@pytest.mark.parametrize("answer", [(503, {}), (307, {"Location": "/elsewhere"})])
def test_a_failing_receiver_shows_and_then_gets_all_in_order(deedlog, receiver, answer):
    receiver.answer = answer
    deedlog.configure(webhooks=[receiver.entry(name="pager")])
    _, url, log = start(deedlog, "serve")
    deny(deedlog, "a", "b", "c")
    problem = eventually(lambda: deedlog.json("status")["webhooks"][0]["problem"])
    assert str(answer[0]) in problem and "WEBHOOK FAILS" in deedlog.run("status").stdout
    scrape = Scrape(url, deedlog.key("metrics", "viewer"))
    assert scrape("webhook_up", webhook="pager") == 0 and scrape("webhook_lag_entries") >= 3
    receiver.answer = (200, {})
    assert [post["data"]["id"] for post in receiver.posts(3)] == ["a", "b", "c"]
    assert {path for _, path, _, _ in receiver.attempts} == {PATH}
    assert len({headers["webhook-id"] for _, _, headers, _ in receiver.attempts}) == 3
    eventually(lambda: not deedlog.json("status")["webhooks"][0]["problem"])
    assert PATH not in log.path.read_text() + scrape.text + problem + json.dumps(deedlog.entries())


def test_a_receiver_that_hangs_holds_up_no_call_and_gets_nothing_erased(deedlog, receiver):
    receiver.may_answer.clear()
    behind(deedlog, rules=[NO_SHREDDING], webhooks=[receiver.entry(content=True)])
    client = Stdio(deedlog)
    shred(client)
    eventually(lambda: receiver.attempts)
    erased = shred(client, args={"path": "xylonote"})["_meta"]["deedlog"]["call_id"]
    assert outcome(save(client)) == "ran"
    deedlog.run("erase", "--call", erased, "--reason", "asked", "--yes")
    receiver.may_answer.set()
    eventually(lambda: erased in first_seen(receiver))
    assert "xylonote" not in json.dumps(receiver.attempts)


def place_is_noted(deedlog):
    return any(entry["kind"] == "ledger.webhook_delivered" for entry in deedlog.entries())


def test_nothing_is_lost_across_a_kill(deedlog, receiver):
    deedlog.configure(webhooks=[receiver.entry()])
    process, _ = deedlog.serve()
    deny(deedlog, "a")
    receiver.posts(1)
    receiver.answer = (500, {})
    deny(deedlog, "b", "c")
    process.kill()
    process.wait()
    receiver.answer = (204, {})
    deedlog.serve()
    eventually(lambda: first_seen(receiver) == ["a", "b", "c"])


def test_the_next_leader_goes_on_from_the_last_ones_place(clusters, receiver):
    cluster = clusters("replicated")
    follower = cluster.follower()
    kill(cluster.first)
    for member in (cluster.first, follower):
        config = json.loads(member.config.read_text())
        member.config.write_text(json.dumps(config | {"webhooks": [receiver.entry()]}))
    eventually(cluster.first.start().leads)
    eventually(lambda: place_is_noted(cluster.first))
    cluster.level(follower.start())
    deny(cluster.first, "a")
    receiver.posts(1)
    receiver.answer = (500, {})
    deny(cluster.first, "b")
    kill(cluster.first)
    receiver.answer = (204, {})
    eventually(follower.leads)
    deny(follower, "c")
    eventually(lambda: first_seen(receiver) == ["a", "b", "c"])


@pytest.mark.parametrize(
    "entry, problem",
    [
        ({"when": "staus == 'held'"}, '"staus" is no variable'),
        ({"url": "ftp://example.com/xylopath"}, "begins with https://"),
        ({"url": "example.com/xylopath"}, "begins with https://"),
        ({"when": "status == 'denied'"}, "is none of held, blocked"),
        ({"secret_file": None}, 'needs a "secret_file"'),
        ({"secret_file": "missing"}, "No such file"),
        ({"secret_file": "deedlog.json"}, "must be whsec_"),
    ],
)
def test_a_webhook_at_fault_stops_serve_from_starting(deedlog, receiver, entry, problem):
    deedlog.configure(webhooks=[receiver.entry(**entry)])
    said = deedlog.run("serve", "--listen", "127.0.0.1:0", status=2).stderr
    assert problem in said and "xylopath" not in said


def test_the_status_says_where_the_node_has_another_config_than_the_one_with_the_webhooks(deedlog, receiver):
    (other := deedlog.root / "other.json").write_text(json.dumps({"webhooks": [receiver.entry()]}))
    deedlog.rows()
    assert "does not post to its webhooks" in deedlog.json("status", "--config", other)["config_problem"]

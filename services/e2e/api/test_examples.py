"""The examples of docs/api.md do what they say."""

import json
import re
import subprocess
import sys

import pytest
from harness import BINARY, ROOT, eventually, fetch, published_call
from nats_client import stored

EXAMPLES = ROOT / "docs/examples"
VIEW = "deedlog.main.views.activity"


def rust(url, _):
    return [BINARY.parent / "examples/record_call", url]


def python(url, modules):
    example = EXAMPLES / "record_call.py"
    generate = re.search(r"python (-m grpc_tools.*)", example.read_text())[1].replace("OUT", '"$1"')
    subprocess.run(["bash", "-c", f'"$0" {generate}', sys.executable, modules], cwd=ROOT, check=True)
    return ["env", f"PYTHONPATH={modules}", sys.executable, example, url.removeprefix("http://")]


def grpcurl(url, _):
    return [EXAMPLES / "record_call.sh", url.removeprefix("http://")]


@pytest.mark.parametrize("example", [rust, python, grpcurl])
def test_a_call_is_recorded_once_over_grpc(deedlog, tmp_path, example):
    def run(key):
        env = deedlog.env | {"DEEDLOG_KEY": key, "no_proxy": "*"}
        return subprocess.run(command, env=env, capture_output=True, text=True)

    command = [*example(deedlog.serve()[1], tmp_path), "c1"]
    refused = run(deedlog.key("reader", "viewer"))
    assert refused.returncode != 0 and "permission" in refused.stderr.lower() and deedlog.rows() == []

    key = deedlog.key("billing", "publisher")
    first = run(key)
    again = run(key)
    events = [entry for entry in deedlog.entries() if entry["stream"] == "call/c1"]
    assert [entry["kind"] for entry in events] == ["intent.decided", "tool.completed"], first.stderr
    said = "".join(f"{e['id']} is entry {e['seq']}\n" for e in events) + "billing:send_invoice success\n"
    assert [(done.returncode, done.stdout) for done in (first, again)] == [(0, said)] * 2
    row = deedlog.json("activity", "show", "c1")
    assert (row["arguments"], row["response"], row["principal"]) == ({"invoice": 1042}, "sent", "billing")


def test_the_dashboards_feed_ends_as_the_list_though_calls_arrive_while_it_starts(deedlog, broker):
    def shown():
        return [json.loads(line) for line in feed.read_text().split("\n")[:-1]]

    def write_until_it_is_live():
        # Each batch ends with a decision, whose outcome begins the next.
        for n in range(900):
            deedlog.append([published_call(f"c{n}")[1], published_call(f"c{n + 1}")[0]])
            ids = [row["id"] for row in shown()]
            if len(ids) > len(set(ids)) + 3 or follower.poll() is not None:
                break

    _, url = deedlog.serve("--nats", broker.url)
    key = deedlog.key("dashboard", "viewer")
    feed = deedlog.root / "feed"
    deedlog.append([*published_call("earlier"), published_call("c0")[0]])
    eventually(lambda: stored(broker.url, VIEW))
    env = deedlog.env | {"DEEDLOG_KEY": key, "NATS_URL": broker.url, "no_proxy": "*"}
    with feed.open("w") as output:
        follower = subprocess.Popen(
            [sys.executable, EXAMPLES / "follow_activity.py", url], env=env, stdout=output
        )
    deedlog.processes.append(follower)
    write_until_it_is_live()

    listed = fetch(f"{url}/api/v1/activity?limit=1000", key)[1]["data"]["activities"]
    eventually(lambda: {row["id"]: row for row in shown()} == {row["id"]: row for row in listed})
    changes = [(row["id"], row["updated_seq"]) for row in shown()]
    assert len(changes) == len(set(changes)), "it took one snapshot, and repeated nothing"

    # A change that follows one it never got is not applied, and it takes a snapshot again.
    gap = {"seq": 10**9, "previous_seq": 10**9 - 1, "rows": [{"id": "after the gap", "updated_seq": 10**9}]}
    broker.ask(lambda jetstream: jetstream.publish(VIEW, json.dumps(gap).encode()))
    eventually(lambda: shown()[len(changes) :][: len(listed)] == listed[::-1])

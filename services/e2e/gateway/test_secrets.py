"""Secrets in calls and in a server's entry stay out of the record. services/policy tests the rules."""

import json
import shlex

import pytest
from blake3 import blake3
from mcp_peers import Fixture, Stdio, behind, text
from memory_tools import agent

# Each argument, and the secret in it as a server would repeat it.
ARGUMENTS = [
    (["--api-key", "canary one"], "canary one"),
    (['--token=canary"two\\'], 'canary"two\\'),
    (["-e", "SETTING=canary-three"], "canary-three"),
    (["--header", "Authorization: Bearer canary-four"], "canary-four"),
    (["postgres://app:canary%2Ffive@db.test/x"], "canary/five"),
    (["https://api.test/mcp?page=1&k=canary-six"], "canary-six"),
]


def with_arguments(deedlog, args):
    """The fixture's entry with these arguments, which it ignores. Only `env` differs by machine."""
    fixture = Fixture(deedlog).entry
    line = shlex.join([fixture["command"], *fixture["args"]])
    return {"command": "sh", "args": ["-c", 'eval exec "$LINE"', *args], "env": {"LINE": line}, "cwd": "/"}


def shown(deedlog, result):
    return deedlog.json("activity", "show", result["_meta"]["deedlog"]["call_id"])


def server_ids(deedlog, *argument_lists):
    servers = {f"s{index}": with_arguments(deedlog, args) for index, args in enumerate(argument_lists)}
    deedlog.configure(servers)
    client = Stdio(deedlog)
    for name in servers:
        client.declare("read", f"{name}:echo")
    return [entry["facts"]["server_id"] for entry in deedlog.entries() if entry["kind"] == "intent.decided"]


def test_a_calls_secrets_are_masked_in_its_arguments_and_where_its_result_repeats_them(deedlog):
    behind(deedlog)
    client = Stdio(deedlog)
    for args in [
        {"body": json.dumps({"password": "canary-1"})},
        {"url": "postgres://app:fake@canary/1@db.test/x"},
        {"argv": ["--token", "canary-1234"]},
        {"value": "canary-1234", "name": "API_KEY"},
        {"t": "DB_PASSWORD=fake(&canary"},
        {"githubToken": "canary-1234", "headers": {"PRIVATE-TOKEN": "canary-1234"}},
    ]:
        result = client.declare("read", "fx:echo", args)
        assert json.loads(text(result)) == args
        assert shown(deedlog, result)["has_secret"]
    assert "canary" not in json.dumps(deedlog.entries())


@pytest.mark.anyio
async def test_code_that_names_a_secret_is_recorded_whole_and_can_be_remembered(deedlog):
    lines = [
        "f(token=next_token)",
        "Set password = args.password",
        "password: SecretStr",
        "token = utf8Decoder;",
    ]
    behind(deedlog)
    row = shown(deedlog, Stdio(deedlog).declare("read", "fx:echo", {"lines": lines}))
    assert row["arguments"] == {"lines": lines} and not row["has_secret"]
    async with agent(deedlog) as memory:
        for line in lines:
            assert (await memory.commit(line))["status"] == "committed"
        assert (await memory.commit("password = 'fake-pw-1'"))["reasons"] == ["unsafe_secret_storage"]


def test_a_secret_in_a_servers_arguments_is_in_no_output_event_or_log(deedlog):
    args = [item for items, _ in ARGUMENTS for item in items]
    repeated = [secret for _, secret in ARGUMENTS]
    failing = {
        "command": "sh",
        "args": ["-c", 'printf "bad %s\\n" "$2" >&2', "sh", "--api-key", "canary seven"],
    }
    deedlog.configure({"fx": with_arguments(deedlog, args), "failing": failing})
    with open(deedlog.root / "stderr", "w") as stderr:
        client = Stdio(deedlog, stderr=stderr)
    echoed = {"values": repeated, "keys": dict.fromkeys(repeated, 1)}
    result = client.declare("read", "fx:echo", echoed)
    assert result["structuredContent"] == echoed
    assert shown(deedlog, result)["arguments"]["values"] == ["[masked]"] * len(repeated)

    refused = text(client.declare("read", "failing:anything"))
    report = deedlog.run("doctor", status=1).stdout
    assert "bad [masked]" in refused and "bad [masked]" in report
    client.close()
    logs = [(deedlog.root / "stderr").read_text(), (deedlog.data / "node.log").read_text()]
    assert "canary" not in str([refused, report, logs, deedlog.entries()])


def test_a_secret_in_a_servers_url_is_masked_by_itself(deedlog):
    url = Fixture(deedlog, transport="http").entry["url"]
    deedlog.configure({"fx": {"url": url.replace("://", "://ana:canary%40one@") + "?page=1&k=canary+two"}})
    result = Stdio(deedlog).declare("read", "fx:echo", {"values": ["canary@one", "canary two"]})
    assert shown(deedlog, result)["arguments"] == {"values": ["[masked]"] * 2}
    assert "canary" not in json.dumps(deedlog.entries())


def test_a_servers_id_does_not_depend_on_its_secrets(deedlog):
    def args(secret, user="app"):
        url = f"postgres://{user}:{secret}@db.test/x"
        return ["--api-key", secret, "-e", f"TOKEN={secret}", "-H", f"Authorization: Bearer {secret}", url]

    *same, other = server_ids(deedlog, args("a"), args("postgres"), args("fake(pw@1"), args("a", user="bea"))
    assert len(same) == 3 and len(set(same)) == 1 and other not in same


def test_a_server_with_no_secret_keeps_the_id_that_stored_pins_and_undo_steps_cite(deedlog):
    args = [
        "-e",
        "PROJECT=shop-front",
        "-e",
        "GITHUB_TOKEN",
        "--token-file",
        "/run/token",
        "--auth",
        "oauth2",
    ]
    args += ["-p", "8080:80", "https://api.test/mcp?project=shop-front", "--header", "X-Team: platform"]
    parts = ["sh", " ".join(["-c", 'eval exec "$LINE"', *args]), "/"]
    digest = blake3(b"".join(len(part).to_bytes(8, "little") + part.encode() for part in parts)).digest(16)
    digits = ["0123456789ABCDEFGHJKMNPQRSTVWXYZ"[int.from_bytes(digest) >> 5 * at & 31] for at in range(26)]
    assert server_ids(deedlog, args) == ["".join(reversed(digits))]

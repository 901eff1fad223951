"""`append` takes all of its input or none, and keeps what it takes unchanged."""

import base64
import json
import subprocess

import msgpack
import pytest
from blake3 import blake3
from harness import notes

GOOD = '{"kind":"custom.note"}\n'
MIB = 1024 * 1024


def test_malformed_or_oversized_input_names_its_line_and_appends_nothing(deedlog):
    note = '{"kind":"custom.note",%s}'
    causes = {
        "{": "one whole object",
        "[]": "JSON object",
        "{}": "kind",
        GOOD.replace("\n", "\r") * 2: "LF or CRLF",
        '{"kind":"Custom.Note"}': "lower-case",
        '{"kind":"note"}': "custom",
        '{"kind":"key.created"}': "only the node",
        '{"kind":"ledger.erased"}': "only the node",
        '{"kind":"intent.decided","stream":"call/a"}': "decision",
        '{"kind":"tool.completed","stream":"a","facts":{"status":"success"}}': "call/<id>",
        note % '"contents":{}': "contents",
        note % '"kind":"custom.other"': "duplicate",
        note % '"id":"a b"': "id must",
        note % '"stream":"key/a"': "key/",
        note % '"facts":[]': "facts",
        note % '"facts":{"a":1,"a":2}': "twice",
        note % f'"facts":{{"a":{10**30}}}': "64",
        note % f'"facts":{{"a":"{"x" * 17_000}"}}': "16384",
        note % f'"facts":{{"a":{"[" * 5000}{"]" * 5000}}}': "facts",
        note % '"content":"text"': "content must",
        note % '"content":{"a":"\udce9"}': "UTF-8",
        note % f'"content":{{"a":"{"x" * 20 * MIB}"}}': str(20 * MIB),
        "x" * 22 * MIB: "too long",
    }
    for line, cause in causes.items():
        error = deedlog.run("append", stdin=f"{GOOD}\n{line}\n{GOOD}", status=1).stderr
        assert "line 3" in error and cause in error, (line[:80], error)
    assert deedlog.entries() == []


def test_a_bad_last_line_stops_input_of_many_batches(deedlog):
    assert "line 10002" in deedlog.run("append", stdin=GOOD * 10_001 + "{", status=1).stderr
    assert deedlog.json("append", stdin=GOOD * 10_001)["last_seq"] == 10_001


def test_an_id_holds_across_a_restart(deedlog):
    deedlog.append(notes(2))
    deedlog.run("stop")
    assert deedlog.append(notes(1)) == {"appended": 0, "duplicates": 1, "last_seq": 1}
    error = deedlog.run("append", stdin=GOOD + '{"kind":"custom.note","id":"n0"}', status=1).stderr
    assert "different event, entry 1" in error
    assert len(deedlog.entries()) == 2


def test_expected_seq_refuses_a_stale_writer(deedlog):
    line = '{"kind":"custom.note","stream":"s","expected_seq":0}'
    deedlog.run("append", stdin=line)
    assert 'last seq of stream "s" is 1' in deedlog.run("append", stdin=line, status=1).stderr


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_is_read_the_same(deedlog, encoding):
    text = '{"kind":"custom.note","content":{"text":"café 绿茶"}}\r\n\r\n' * 2
    deedlog.run("append", stdin=text.encode(encoding).decode(errors="surrogateescape"))
    assert [entry["content"] for entry in deedlog.entries()] == [{"text": "café 绿茶"}] * 2


def test_numbers_and_key_order_are_kept_and_the_chain_checks_in_python(deedlog):
    facts = '{"z":1.5777777777770001,"a":9007199254740993}'
    content = '{"z":1.5777777777770001,"m":9007199254740993,"a":123456789012345678901234567890}'
    deedlog.run("append", stdin=f'{{"kind":"custom.n","facts":{facts},"content":{content}}}')
    logged = deedlog.run("log", "-o", "json").stdout
    assert facts in logged and content in logged

    header, line = map(json.loads, deedlog.run("export", "--to", "-").stdout.splitlines())
    record, salt, stored = (base64.b64decode(line[name]) for name in ("record", "salt", "content"))
    genesis = blake3(b"deedlog/v1\n" + header["origin"].encode()).digest()
    assert blake3(genesis + record).hexdigest() == line["hash"]
    assert msgpack.unpackb(record)[7:] == [json.loads(facts), blake3(salt + stored).digest()]
    assert stored.decode() == content


def test_processes_racing_on_a_new_directory_make_one_chain(deedlog):
    writers = [deedlog.spawn("append", stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) for _ in range(8)]
    for writer in writers:
        writer.stdin.write(GOOD * 5)
        writer.stdin.close()
    assert [writer.wait() for writer in writers] == [0] * 8
    assert deedlog.json("verify")["entries"] == 40

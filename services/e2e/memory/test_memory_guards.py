import pytest
from memory_tools import agent

pytestmark = pytest.mark.anyio


async def test_an_idempotency_key_never_gives_another_users_answer_or_loses_a_text(deedlog):
    ids = []
    for user in ("one", "two"):
        async with agent(deedlog, "--user", user) as memory:
            ids.append(await memory.stored("a note", idempotency_key="k"))
            assert await memory.recall("note") == ["a note"]
            again = await memory.commit("A note.", idempotency_key="again", sensitivity="private")
            assert again["memory"]["id"] == ids[-1] and "other labels" in again["warnings"][0]
            await memory.commit("something else", idempotency_key="again", fails=True)
    assert ids[0] != ids[1]


async def test_an_undo_reaches_no_broken_state(deedlog):
    async with agent(deedlog) as memory:
        old = await memory.stored("My name is Ana")
        new = await memory.stored("My name is Bea")
        await memory.call("undo_memory", id=old, fails=True)
        await memory.call("forget_memory", memory_id=old)
        await memory.call("undo_memory", memory_id=new)
        deedlog.run("memory", "undo", old)
        assert await memory.recall("name") == ["My name is Ana"]
    deedlog.run("memory", "forget", old)
    deedlog.run("erase", "--memory", old, "--reason", "asked", "--yes")
    assert "erased" in deedlog.run("memory", "undo", old, status=1).stderr


def test_the_command_line_passes_its_run_and_keeps_a_secret_out_of_facts(deedlog):
    commit = ("call", "tool", "--tool-name", "commit_memory", "--json_args")
    deedlog.run(*commit, '{"canonical_text":"a note"}', "--run", "r9")
    assert len(deedlog.rows("--run", "r9")) == 1
    token = "ghp_" + "a1B2" * 9
    deedlog.run(*commit, f'{{"canonical_text":"more","task_id":"{token}"}}', status=1)
    assert token not in str(deedlog.entries())

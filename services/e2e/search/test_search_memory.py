"""Memories are found by their meaning. Their vectors are kept, rebuilt and erased."""

import json

import pytest
from canary import CANARY, UNCOMPRESSED, erase, holders
from memory_tools import agent
from models import MODEL, embedded, fetch_model, model_folder

pytestmark = pytest.mark.anyio

ALLERGY = "I am allergic to peanuts"
FOOD = "which foods must be avoided"
SISTER = "My sister lives in Lisbon"
FAMILY = "relatives in Portugal"


@pytest.fixture
def vectors(deedlog):
    """The node's file of vectors, with the model configured."""
    fetch_model(deedlog)
    deedlog.configure(search={"model": MODEL}, **UNCOMPRESSED)
    return deedlog.data / "projections/memory-search/vectors"


def restart(deedlog, **search):
    deedlog.run("stop")
    deedlog.configure(search=search, **UNCOMPRESSED)
    deedlog.run("checkpoint")


async def test_a_memory_is_found_by_its_words_at_once_and_then_by_its_meaning(deedlog, vectors):
    async with agent(deedlog) as memory, agent(deedlog, "--user", "bea") as stranger:
        await memory.stored(SISTER)
        id = await memory.stored(ALLERGY)
        assert (await memory.recall("peanuts"))[0] == ALLERGY
        embedded(deedlog)
        assert await memory.recall(FOOD) == [ALLERGY]
        assert await stranger.recall(FOOD) == []
        await memory.call("correct_memory", memory_id=id, canonical_text="I play the cello", reason="a slip")
        embedded(deedlog)
        assert await memory.recall(FOOD) == []
        assert await memory.recall("musical instrument") == ["I play the cello"]


async def test_vectors_are_kept_across_restarts_and_rebuilt_for_another_model(deedlog, vectors):
    async with agent(deedlog) as memory:
        await memory.stored(ALLERGY)
        embedded(deedlog)
        first = vectors.read_bytes()
        written = vectors.stat().st_mtime_ns

        restart(deedlog)
        await memory.stored(SISTER)
        assert (deedlog.json("status")["embedding_backlog"], await memory.recall(FOOD)) == (0, [])
        assert vectors.stat().st_mtime_ns == written
        restart(deedlog, model=MODEL)
        embedded(deedlog)
        assert (await memory.recall(FOOD), await memory.recall(FAMILY)) == ([ALLERGY], [SISTER])
        written = vectors.stat().st_mtime_ns
        restart(deedlog, model=MODEL)
        embedded(deedlog)
        assert (await memory.recall(FOOD), vectors.stat().st_mtime_ns) == ([ALLERGY], written)

        other = model_folder(deedlog, deedlog.config.parent / "other")
        (other / "1_Pooling").mkdir()
        (other / "1_Pooling/config.json").write_text(json.dumps({"pooling_mode_cls_token": True}))
        restart(deedlog, model="./other")
        embedded(deedlog)
        assert (await memory.recall(FOOD))[0] == ALLERGY
        assert first[-100:] not in vectors.read_bytes()


@pytest.mark.parametrize("search", [{"model": MODEL}, {}], ids=["with_the_model", "after_its_removal"])
async def test_a_vector_is_erased_with_its_text(deedlog, vectors, search):
    def files_with(vector):
        return [file for file in deedlog.data.rglob("*") if file.is_file() and vector in file.read_bytes()]

    async with agent(deedlog) as memory:
        await memory.stored(SISTER)
        embedded(deedlog)
        kept = vectors.read_bytes()[-100:]
        id = await memory.stored(f"{ALLERGY} and {CANARY}")
        embedded(deedlog)
        canary = vectors.read_bytes()[-100:]
        assert canary != kept and await memory.recall(FOOD)
        if not search:
            restart(deedlog)

        erase(deedlog, "--memory", id)
        assert await memory.recall(FOOD) == []
        deedlog.run("stop")
        assert (holders(deedlog.data), files_with(canary), files_with(kept)) == (set(), [], [vectors])


async def test_a_model_that_cannot_be_loaded_costs_a_warning_and_not_the_search(deedlog):
    broken = model_folder(deedlog, deedlog.root / "broken")
    (broken / "model.safetensors").unlink()
    (broken / "model.safetensors").write_text("cut short")
    deedlog.configure(search={"model": str(broken)})
    async with agent(deedlog) as memory:
        await memory.stored(ALLERGY)
        pack = await memory.call("context_pack", query="peanuts")
    assert (len(pack["relevant_memories"]), pack["warnings"]) == (1, ["search_model_unavailable"])
    assert "model.safetensors is not valid" in deedlog.run("doctor", status=1).stdout
    status = deedlog.json("status")
    assert status["embedding_backlog"] == 1 and str(broken) in status["search_problem"]

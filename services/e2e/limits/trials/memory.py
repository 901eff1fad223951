"""Memory, undo and trace."""

from . import MIB, elsewhere, keeps, refuses
from .ledger import open_calls


def commit(node, text="Ana likes tea", **fields):
    answer = node.post("/memory", canonical_text=text, **fields)
    assert answer["status"] != "rejected", answer
    return answer


def prose(size):
    return ("thé vert " * size)[: size - 1] + "."


def ingest(node, name, count, **fields):
    lines = "".join(f"Fact: {name} has part {n}\n" for n in range(count))
    return node.post("/memory/ingest", content=lines, **fields)


def hand_out(node, memory, run):
    pack = node.post("/memory/search", query=memory["canonical_text"], identity={"agent_run_id": run})
    assert memory["id"] in [item["id"] for item in pack["relevant_memories"]]


def planned(node, run, value):
    """A call's argument, as the plan of its undo shows it."""
    node.call("write", "fx:save", {"value": value}, agent_run_id=run)
    return node.get("/undo", run_id=run)["steps"][0]["calls"][0]["arguments"]["value"]


@refuses("a title", "title is over the limit of 280")
def _(node, size):
    commit(node, f"A title of {size}", title="é" * size)


@refuses("a text, an excerpt or a reason", "over the limit of 20000", far=MIB)
def _(node, size):
    commit(node, prose(size), conversation_excerpt=prose(size), rationale=prose(size))


@refuses("a memory query, or a source ref", "over the limit of 4000")
def _(node, size):
    node.post("/memory/search", query=prose(size))
    commit(node, f"A source of {size}", source_refs=[prose(size)])


@refuses("items in a list argument", "over the limit of 100 items", far=100_000)
def _(node, count):
    commit(node, f"Sources: {count}", source_refs=["a"] * count)


@refuses("`contradiction_refs`, and so the memories that one supersedes", "limit of 12")
def _(node, count):
    old = [commit(node, f"rule{count}x{n}")["memory"]["id"] for n in range(count)]
    waiting = commit(node, f"None of the {count} rules holds", contradiction_refs=old)
    confirmed = node.post("/memory/confirm", confirmation_id=waiting["confirmation_id"])
    assert len(confirmed["memory"]["supersedes"]) == count


@refuses("ingested content", "over the limit of 500000")
def _(node, size):
    node.post("/memory/ingest", content=prose(size))


@keeps("candidates from one ingest")
def _(node, count):
    ingested = ingest(node, "the list", count)
    assert f"first 200 of {count}" in str(ingested["warnings"])
    return len(ingested["candidates"])


@refuses("`max_items` and `limit`", "1 to 200")
def _(node, count):
    node.post("/memory/search", query="tea", max_items=count)
    node.get("/memory", limit=count)


@refuses("a memory's id, project or user", "128 bytes")
def _(node, size):
    node.post("/memory/search", query="tea", projects=["p" * size])


@refuses("steps in one undo", "limit of 10000 steps", works=1000)
def _(node, count):
    node = node.another()
    node.append(open_calls("step", count, run_id="long", **{"class": "write"}))
    assert len(node.do("undo", "--run", "long", "--record-only")["steps"]) == count


elsewhere(
    "a recipe's snapshot",
    "services/e2e/undo/test_undo_calls.py",
    "test_a_snapshot_that_cannot_be_used_stops_no_call",
)


@keeps("a text in a plan")
def _(node, size):
    return planned(node, "text", "é" * size).count("é")


@keeps("a list in a plan")
def _(node, count):
    return planned(node, "list", [7] * count).count(7)


@keeps("memories in a trace")
def _(node, count):
    # An ingest makes a memory of its source too.
    for start in range(0, count, 143):
        ingest(node, f"list {start}", min(143, count - start) - 1, identity={"agent_run_id": "writer"})
    trace = node.get("/trace", run_id="writer")
    assert trace["total_memories"] == count
    return len(trace["memories"])


@keeps("runs in a trace")
def _(node, count):
    memory = commit(node, "zanzibar")["memory"]
    for n in range(count):
        hand_out(node, memory, f"handed-{n}")
    trace = node.get("/trace", memory_id=memory["id"])
    assert trace["total_runs"] == count
    return len(trace["runs"])


@keeps("a run's steps in a trace")
def _(node, count):
    memory = commit(node, "timbuktu")["memory"]
    hand_out(node, memory, "busy")
    node.post("/entries", events=open_calls("busy", count, run_id="busy"))
    (run,) = node.get("/trace", memory_id=memory["id"])["runs"]
    assert run["total_after"] == count
    return len(run["after"])

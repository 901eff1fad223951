"""The run view, who may use it, and traces."""

import json
import shutil

from gateway_node import GatewayNode
from harness import published_call
from mcp_peers import Http, code
from rpc import Rpc
from undoing import RUN, Run, undo, verdicts


def test_runs_are_listed_with_their_counts_and_come_back_the_same(deedlog):
    for number in range(3):
        read = published_call(
            f"r{number}", run_id=f"run{number}", agent=f"a{number % 2}", **{"class": "read"}
        )
        deedlog.append(read)
    deedlog.append(published_call("w", run_id="run0") + published_call("b", "blocked", run_id="run0"))
    Run(deedlog, run="run0").remember("Tea is hot")

    def ids(*flags):
        return [run["id"] for run in deedlog.json("runs", "list", *flags)["runs"]]

    page = deedlog.json("runs", "list", "--limit", 2)
    counts = [
        page["runs"][0][name] for name in ["calls", "changing_calls", "refused_calls", "memory_changes"]
    ]
    assert counts == [2, 1, 1, 1] and ids() == ["run0", "run2", "run1"]
    assert ids("--cursor", page["next_cursor"]) == ids("--agent", "a1") == ["run1"]
    assert ids("--since", page["runs"][1]["updated_at"]) == ["run0", "run2"]
    shown = deedlog.json("runs", "show", "run0")
    assert [row["id"] for row in shown["timeline"]][1:] == ["b", "w", "r0"]
    assert shown["by_status"] == [{"name": "success", "count": 3}, {"name": "blocked", "count": 1}]

    deedlog.run("stop")
    shutil.rmtree(deedlog.data / "projections")
    assert deedlog.json("runs", "list", "--limit", 2) == page


def test_over_grpc_each_role_gets_its_share(deedlog, files):
    url = deedlog.serve()[1]
    keys = {name: deedlog.key(name, name) for name in ["agent", "viewer", "auditor", "publisher"]}
    keys["mild"] = deedlog.key("mild", "agent", "--max-class", "write")
    rpc = Rpc(url, keys["agent"])
    agent = Http(url, keys["agent"])
    watched = rpc("Runs/Watch", from_seq=1)
    written = agent.declare(
        "destructive", "fs:write_file", {"path": "plan.txt", "content": ""}, agent_run_id=RUN
    )
    call = written["_meta"]["deedlog"]["call_id"]
    assert next(watched).id == RUN

    def plan(role):
        return str(rpc("Runs/PlanUndo", run_id=RUN, key=keys[role]))

    assert "Friday" in plan("auditor") and "plan.txt" in plan("agent") and "Friday" not in plan("agent")
    assert (
        "write_file" in plan("viewer") and "Friday" not in plan("viewer") and "plan.txt" not in plan("viewer")
    )
    assert not rpc("Runs/List", key=keys["mild"]).runs
    assert rpc.code("Runs/PlanUndo", run_id=RUN, key=keys["mild"]) == "NOT_FOUND"
    assert rpc.code("Runs/Trace", run_id=RUN) == "PERMISSION_DENIED"
    for role in ["viewer", "auditor", "mild"]:
        assert rpc.code("Runs/ApplyUndo", run_id=RUN, key=keys[role]) == "PERMISSION_DENIED"
    assert code(Http(url, keys["mild"]).call("apply_undo", run_id=RUN)) == "not_permitted"

    # Neither the agent nor another publisher can have a step count as undone.
    assert rpc.code("Undoing/Note", call_id=call, finding="undone") == "PERMISSION_DENIED"
    claim = published_call("p", run_id=RUN, undoes=call, **{"class": "read"})
    publish = {"stdin": json.dumps(claim[0]), "env": {"DEEDLOG_KEY": keys["publisher"]}}
    assert "gateway" in deedlog.run("append", "--url", url, status=1, **publish).stderr
    assert undo(deedlog) == ["ready"]

    assert [step.status for step in rpc("Runs/ApplyUndo", run_id=RUN).steps] == ["undone"]
    assert (files / "plan.txt").read_text() == "Friday"
    assert any(run.undo_state == "undone" for run in watched)
    watched.cancel()


def test_a_trace_shows_the_origin_who_was_handed_it_and_what_came_after(deedlog, files):
    author = Run(deedlog, "--agent", "author")
    reader = Run(deedlog, "--agent", "reader", run="reads")
    bad = author.remember("The launch is cancelled", source_refs=["https://example.com/rumour"])
    reader.write("notes.txt", "before it was handed")
    assert reader.recall("launch")
    overwrite = reader.write("plan.txt", "Never")
    derived = reader.remember("Plans can go")
    bystander = Run(deedlog, run="bystander")
    assert bystander.recall("plans") == ["Plans can go"]

    trace = deedlog.json("trace", "--memory", bad)
    [origin] = trace["memories"]
    [handed] = trace["runs"]
    assert [(deed["agent"], deed["run_id"]) for deed in origin["written"]] == [("author", RUN)]
    assert origin["source_refs"] == ["https://example.com/rumour"] and handed["run_id"] == "reads"
    assert [deed["memory_id"] or deed["id"] for deed in handed["after"]] == [overwrite, derived]
    assert deedlog.json("trace", "--run", RUN) == trace
    assert deedlog.json("trace", "--source", "https://example.com/rumour") == trace
    shown = deedlog.run("trace", "--memory", bad)
    assert "After that" in shown.stdout and "because" not in shown.stdout + shown.stderr

    # A run that was handed only an earlier revision was not touched by a correction.
    bystander.correct(bad, "The launch is postponed")
    assert deedlog.json("trace", "--run", "bystander")["runs"] == []
    assert "no memory has the id" in deedlog.run("trace", "--memory", "mem_none", status=1).stderr


def test_a_source_is_traced_through_the_memories_drawn_from_it(deedlog):
    ingested = Run(deedlog).answer("ingest_agent_output", content="Notes\nDecision: drop the backups")
    memories = deedlog.json("trace", "--source", ingested["source_id"])["memories"]
    [drawn] = [memory for memory in memories if memory["memory_id"].startswith("mem_")]
    assert drawn["quote"] == "Decision: drop the backups" and drawn["source_id"] == ingested["source_id"]
    assert [deed["tool_name"] for deed in drawn["written"]] == ["ingest_agent_output"]
    deedlog.run("memory", "confirm", drawn["memory_id"])
    assert Run(deedlog, run="reads").recall("backups")
    [handed] = deedlog.json("trace", "--source", ingested["source_id"])["runs"]
    assert (handed["run_id"], handed["memory_ids"]) == ("reads", [drawn["memory_id"]])


def test_an_agent_undoes_its_run_through_a_gateway_node(deedlog, files):
    node = GatewayNode(deedlog, [deedlog.serve()[1]], deedlog.key("edge", "gateway"))
    agent = Http(node.url, deedlog.key("web", "agent"))
    agent.declare("destructive", "fs:write_file", {"path": "plan.txt", "content": ""})
    agent.call("commit_memory", canonical_text="The plan is empty")
    assert verdicts(agent.call("plan_undo")["structuredContent"]) == ["ready"] * 2
    assert verdicts(agent.call("apply_undo")["structuredContent"]) == ["undone"] * 2
    assert (files / "plan.txt").read_text() == "Friday"

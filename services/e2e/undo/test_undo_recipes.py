"""Recipes: the built-in ones for the real memory server, a config's own, and switching them on."""

import json

import pytest
from mcp_peers import behind, code
from undoing import BY_CALLS, RUN, Run, compensations, undo


def entity(name, *observations):
    return {"name": name, "entityType": "person", "observations": list(observations)}


def knows(one, other):
    return {"from": one, "to": other, "relationType": "knows"}


def test_each_change_to_the_memory_servers_graph_is_taken_back(deedlog, tmp_path):
    env = {"MEMORY_FILE_PATH": str(tmp_path / "graph.jsonl")}
    deedlog.configure({"kg": {"command": "mcp-server-memory", "env": env, "recipes": "memory"}})
    earlier = Run(deedlog, run="earlier")
    agent = Run(deedlog)

    def graph():
        whole = earlier.declare("read", "kg:read_graph")["structuredContent"]
        entities = {each["name"]: sorted(each["observations"]) for each in whole["entities"]}
        return entities, sorted((each["from"], each["to"]) for each in whole["relations"])

    earlier.change("kg:create_entities", entities=[entity("Ana", "tea", "jam"), entity("Bea"), entity("Cy")])
    earlier.change(
        "kg:create_relations", relations=[knows("Ana", "Bea"), knows("Ana", "Cy"), knows("Bea", "Cy")]
    )
    before = graph()
    agent.change("kg:create_entities", entities=[entity("Ana"), entity("Dee")])
    agent.change("kg:create_relations", relations=[knows("Ana", "Bea"), knows("Dee", "Ana")])
    agent.change("kg:add_observations", observations=[{"entityName": "Ana", "contents": ["jam", "gin"]}])
    agent.change("kg:delete_observations", deletions=[{"entityName": "Ana", "observations": ["tea", "rum"]}])
    agent.change("kg:delete_relations", relations=[knows("Ana", "Cy"), knows("Cy", "Ana")])
    agent.change("kg:delete_entities", entityNames=["Bea", "Nobody"])
    assert graph() == ({"Ana": ["gin", "jam"], "Cy": [], "Dee": []}, [("Dee", "Ana")])
    assert undo(deedlog) == ["ready"] * 6 and undo(deedlog, "--apply") == ["undone"] * 6
    assert graph() == before

    agent.change("kg:create_entities", entities=[entity("Eve")])
    earlier.change("kg:add_observations", observations=[{"entityName": "Eve", "contents": ["newer"]}])
    assert undo(deedlog, "--apply", status=1)[0] == "changed_since" and graph()[0]["Eve"] == ["newer"]
    assert deedlog.json("doctor")["without_undo"] == []


def test_a_configs_recipe_draws_on_the_result_and_never_snapshots_with_a_write(deedlog):
    saved = {"id": {"$from": "/result/structuredContent/id"}}
    tools = {
        "save": {"undo": {"tool": "shred", "arguments": saved}},
        "shred": {
            "snapshot": {"tool": "save"},
            "undo": {"tool": "save", "arguments": {"$from": "/snapshot"}},
        },
    }
    fixture = behind(deedlog, entry={"tools": tools})
    agent = Run(deedlog)
    odd = [10**30, {"$from": "/arguments"}]
    agent.change("fx:save", id=odd)
    agent.change("fx:save", no_id=1)
    agent.change("fx:shred")
    steps = deedlog.json("undo", "--run", RUN, "--apply", status=1)["steps"]
    assert "not a read" in steps[0]["message"] and "/result/structuredContent/id" in steps[1]["message"]
    assert [call["name"] for call in fixture.calls()] == ["save", "save", "shred", "shred"]
    assert fixture.calls()[-1]["arguments"] == {"id": odd}


def test_a_compensating_call_that_fails_is_reported_and_tried_again(deedlog):
    fixture = behind(deedlog, entry={"tools": {"save": {"undo": {"tool": "refuse"}}}})
    Run(deedlog).change("fx:save")
    for tries in (1, 2):
        [step] = deedlog.json("undo", "--run", RUN, "--apply", status=1)["steps"]
        assert step["status"] == "failed" and "the fixture refuses" in step["message"]
        assert len(fixture.calls("refuse")) == tries


def test_an_undo_of_several_calls_that_stopped_half_way_compares_again(deedlog, files):
    def write(content):
        return {"tool": "write_file", "arguments": {"path": "plan.txt", "content": content}}

    read = {"tool": "read_text_file", "arguments": {"path": "plan.txt"}}
    step_aside = write("half")
    fails_at_first = {"tool": "move_file", "arguments": {"source": "later.txt", "destination": "done.txt"}}
    tools = {"write_file": {"check": read, "undo": [step_aside, fails_at_first, write("whole")]}}
    deedlog.configure({"fs": deedlog.filesystem()[1] | {"tools": tools}})
    Run(deedlog).write("plan.txt", "Monday")
    assert undo(deedlog, "--apply", status=1) == ["failed"]
    (files / "later.txt").touch()
    (files / "plan.txt").write_text("a person's")
    assert undo(deedlog, "--apply", status=1) == ["changed_since"]
    (files / "plan.txt").write_text("half")
    assert undo(deedlog, "--apply") == ["undone"] and (files / "plan.txt").read_text() == "whole"
    made = [row["tool_name"] for row in compensations(deedlog) if row["status"] == "success"]
    assert made == ["write_file", "move_file", "write_file"]


def test_a_call_that_failed_after_changing_something_is_not_passed_over(deedlog, files, tmp_path):
    schemas = {"prefill": {}, "returnTopic": {"properties": {}}}
    (tmp_path / "strict.json").write_text(json.dumps({"agents": {"invokable": True}, "invocation": schemas}))
    tools = {"write_file": BY_CALLS["write_file"] | {"manifest": str(tmp_path / "strict.json")}}
    deedlog.configure({"fs": deedlog.filesystem()[1] | {"tools": tools}})
    result = Run(deedlog).declare("destructive", "fs:write_file", {"path": "plan.txt", "content": ""})
    assert code(result) == "invalid_output" and undo(deedlog) == ["outcome_unknown"]


@pytest.mark.parametrize(
    "recipe, said",
    [
        ({"undo": {"tool": "t", "arguments": {"a": {"$from": "arguments/a"}}}}, "must be a JSON pointer"),
        (
            {"undo": {"tool": "t", "arguments": {"a": {"$from": "/snapshot/a"}}}},
            "under /arguments or /result",
        ),
        ({"snapshot": {"tool": "t", "arguments": {"a": {"$from": "/result/a"}}}}, "under /arguments"),
        ({"undo": {"tool": "t", "arguments": {"a": {"$each": "/result/a"}}}}, "beside $as"),
        ({"undo": [{"tool": "t", "argumnets": {}}]}, "argumnets"),
    ],
)
def test_a_faulty_recipe_is_a_config_error(deedlog, recipe, said):
    deedlog.configure({"fx": {"command": "true", "tools": {"save": recipe}}})
    assert said in deedlog.run("doctor", status=2).stderr


def test_init_switches_recipes_on_and_doctor_lists_the_tools_that_have_none(deedlog, tmp_path):
    _, server = deedlog.filesystem()
    deedlog.configure({"fs": server | {"tools": BY_CALLS}})
    assert deedlog.json("doctor")["without_undo"] == ["fs:create_directory"]
    assert "fs:create_directory" in deedlog.run("doctor").stdout
    deedlog.config.unlink()
    client = tmp_path / "mcp.json"
    client.write_text(original := json.dumps({"mcpServers": {"fs": server}}))
    deedlog.run("init", client, "--write")
    assert deedlog.json("doctor")["without_undo"] == []
    deedlog.run("init", client, "--revert")
    assert client.read_text() == original


def test_init_knows_the_servers_by_their_packages(deedlog, tmp_path):
    launches = {
        "a": ["npx", "-y", "@modelcontextprotocol/server-filesystem@2026.8.31", "/tmp"],
        "b": ["docker", "run", "-i", "mcp/memory:latest"],
        "c": ["node", "/lib/node_modules/@modelcontextprotocol/server-memory/dist/index.js"],
        "d": ["npx", "@another/server-memory", "mcp-server-memory-bank"],
    }
    servers = {name: {"command": command, "args": args} for name, (command, *args) in launches.items()}
    (tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
    deedlog.run("init", tmp_path / "mcp.json", "--write")
    moved = json.loads(deedlog.config.read_text())["mcpServers"]
    assert [moved[name].get("recipes") for name in "abcd"] == ["filesystem", "memory", "memory", None]

"""A run on the real filesystem server, and what its undo says."""

import json

from harness import ROOT
from mcp_peers import Stdio

RUN = "bad-run"
# What the filesystem server is undone by where its files are not on this machine.
BY_CALLS = json.loads((ROOT / "services/config/src/recipes/filesystem.json").read_text())


class Run(Stdio):
    """An agent whose calls all belong to one run."""

    def __init__(self, deedlog, *flags, run=RUN):
        super().__init__(deedlog, "--run", run, *flags)

    def change(self, tool, **arguments):
        """Gives the call's id."""
        result = self.declare("destructive", tool, arguments)
        assert not result.get("isError"), result
        return result["_meta"]["deedlog"]["call_id"]

    def write(self, path, content):
        return self.change("fs:write_file", path=path, content=content)

    def move(self, source, destination):
        return self.change("fs:move_file", source=source, destination=destination)

    def answer(self, tool, **arguments):
        result = self.call(tool, **arguments)
        assert not result["isError"], result
        return result["structuredContent"]

    def remember(self, text, **arguments):
        """Commits, confirms where that is needed, and gives the id."""
        answer = self.answer("commit_memory", canonical_text=text, **arguments)
        if answer["status"] == "confirmation_required":
            answer = self.answer("confirm_memory", confirmation_id=answer["confirmation_id"])
        return answer["memory"]["id"]

    def correct(self, memory, text):
        assert self.answer("correct_memory", memory_id=memory, canonical_text=text)["status"] == "committed"

    def recall(self, query):
        return [
            each["canonical_text"] for each in self.answer("context_pack", query=query)["relevant_memories"]
        ]


def contents(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def undo(deedlog, *flags, **options):
    """Each step's reason, or else its status, newest first."""
    return verdicts(deedlog.json("undo", "--run", RUN, *flags, **options))


def verdicts(plan):
    return [step["reason"] or step["status"] for step in plan["steps"]]


def undo_state(deedlog):
    return deedlog.json("runs", "show", RUN)["run"]["undo_state"]


def compensations(deedlog):
    """The rows of the tool calls that undo others, oldest first."""
    return [row for row in reversed(deedlog.rows("--type", "tool_call")) if row["undoes"]]

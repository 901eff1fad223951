"""A developer's machine, and payloads in the form of each client."""

import json
import os
import subprocess
import uuid

from harness import BINARY, Deedlog

HOOK = BINARY.with_name("deedlog-hook")
TOKEN = "ghp_" + "aB3dE5gH7jK9" * 3


class Machine(Deedlog):
    def __init__(self, root):
        super().__init__(root)
        self.launcher = []
        self.home = root / "home"
        self.project = self.home / "shop"
        (self.project / ".git").mkdir(parents=True)
        self.data = self.home / ".local/share/deedlog"
        self.config = self.home / ".config/deedlog/deedlog.json"
        self.env = {"HOME": str(self.home), "PATH": os.defpath}

    def run(self, *args, cwd=None, **options):
        return super().run(*args, cwd=cwd or self.project, **options)

    def hook(self, client, payload, *args, env=None):
        """The answer of the small binary, or None. It never fails."""
        text = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
        done = subprocess.run(
            [*self.launcher, HOOK, client, *args], input=text, env=self.env | (env or {}), capture_output=True
        )
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout) if done.stdout else None

    def session(self, client="claude", *args, **options):
        return Session(self, client, args, **options)

    def story(self, *filters):
        """The rows, oldest first."""
        return self.rows(*filters)[::-1]

    def statuses(self):
        return [row["status"] for row in self.story()]

    def assert_replays(self):
        self.run("replay")


SHELL = {
    "claude": "Bash",
    "codex": "Bash",
    "gemini": "run_shell_command",
    "cursor": "Shell",
    "copilot": "bash",
}
EVENTS = {
    "claude": ("SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop"),
    "codex": ("SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop"),
    "gemini": ("SessionStart", "BeforeAgent", "BeforeTool", "AfterTool", "AfterAgent"),
    "cursor": ("sessionStart", "beforeSubmitPrompt", "preToolUse", "postToolUse", "stop"),
    "copilot": ("sessionStart", "userPromptSubmitted", "preToolUse", "postToolUse", "agentStop"),
}


def denial(client, answer):
    """The reason of an answer that this client obeys, or None."""
    match client, answer:
        case "claude" | "codex", {"hookSpecificOutput": {"permissionDecision": "deny"} as output}:
            assert output["hookEventName"] == "PreToolUse"
            return output["permissionDecisionReason"]
        case (
            ("gemini", {"decision": "deny", "reason": reason})
            | ("cursor", {"permission": "deny", "agent_message": reason})
            | ("copilot", {"permissionDecision": "deny", "permissionDecisionReason": reason})
        ):
            return reason
    assert not answer, answer


class Session:
    def __init__(self, machine, client, args, folder=None, env=None, id=None):
        self.machine = machine
        self.client = client
        self.args = args
        self.env = env
        self.id = id or str(uuid.uuid4())
        self.folder = str(folder or machine.project)
        self.events = dict(zip(("start", "prompt", "before", "after", "stop"), EVENTS[client], strict=True))

    def payload(self, event, **fields):
        if self.client == "copilot":
            names = {"tool_name": "toolName", "tool_input": "toolArgs", "tool_response": "toolResult"}
            fields.pop("tool_use_id", None)
            return {"sessionId": self.id, "cwd": self.folder} | {
                names.get(k, k): v for k, v in fields.items()
            }
        if self.client == "cursor":
            common = {
                "conversation_id": self.id,
                "cursor_version": "3.1",
                "workspace_roots": [self.folder],
                "cwd": "",
            }
            return common | {"hook_event_name": event} | fields
        if self.client == "gemini":
            fields.pop("tool_use_id", None)
        return {"session_id": self.id, "cwd": self.folder, "hook_event_name": event} | fields

    def send(self, event, **fields):
        event = self.events.get(event, event)
        return self.machine.hook(self.client, self.payload(event, **fields), event, *self.args, env=self.env)

    def call(self, tool, arguments, **fields):
        return {"tool_name": tool, "tool_input": arguments, "tool_use_id": uuid.uuid4().hex} | fields

    def shell(self, command, **arguments):
        return self.call(SHELL[self.client], {"command": command} | arguments)

    def denial(self, call):
        return denial(self.client, self.send("before", **call))

    def finish(self, call, output="done"):
        """As the client tells of a command that has succeeded."""
        result = {
            "claude": {"tool_response": {"stdout": output}},
            "codex": {"tool_response": output},
            "gemini": {"tool_response": {"llmContent": f"Output: {output}\nProcess Group PGID: 7"}},
            "cursor": {"tool_output": json.dumps({"exitCode": 0, "stdout": output})},
            "copilot": {
                "tool_response": {
                    "resultType": "success",
                    "textResultForLlm": f"{output}\n<shellId: 0 completed with exit code 0>",
                }
            },
        }
        assert not self.send("after", **call, **result[self.client])

    def make(self, call, output="done"):
        assert self.denial(call) is None
        self.finish(call, output)

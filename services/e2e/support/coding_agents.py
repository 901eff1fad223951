"""The real coding agents, each with a home of its own, no other variables, and a scripted model."""

import json
import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

from scripted_model import LAST_WORDS, Call, ScriptedModel

PROGRAMS = Path(os.environ["DEEDLOG_CACHE"]) / "agents/node_modules/.bin"


class Agent:
    """A subclass gives the calls of one client, and how to start it."""

    def __init__(self, home, folder):
        self.home = home
        self.folder = folder

    def environment(self):
        return {"HOME": str(self.home), "PATH": f"{PROGRAMS}:{os.environ['PATH']}", "LANG": "C.UTF-8"}

    def run(self, prompt, *rounds, resume=False, others=None, flags=()):
        """A round is a call, or a list of them. `others` has the rounds of subagents, by their prompts."""
        rounds = [calls if isinstance(calls, list) else [calls] for calls in rounds]
        with ScriptedModel({prompt: rounds} | (others or {})) as model:
            arguments, variables = self.launch(prompt, model, resume)
            offline = {"HTTPS_PROXY": model.url, "HTTP_PROXY": model.url, "NO_PROXY": "127.0.0.1"}
            self.wait_for(
                [PROGRAMS / self.name, *arguments, *flags], self.environment() | offline | variables
            )
        return model

    def wait_for(self, command, env):
        log = self.home.parent / f"{self.name}.log"
        with log.open("w") as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            process = subprocess.Popen(command, cwd=self.folder, env=env, start_new_session=True, **streams)
        try:
            assert process.wait(300) == 0, log.read_text()
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)

    def path(self, name):
        return str(self.folder / name)


class Claude(Agent):
    name = "claude"

    def shell(self, command, why="A step"):
        return Call("Bash", {"command": command, "description": why})

    def read(self, name):
        return Call("Read", {"file_path": self.path(name)})

    def edit(self, name, old, new):
        return Call("Edit", {"file_path": self.path(name), "old_string": old, "new_string": new})

    def mcp(self, server, tool, **arguments):
        return Call(f"mcp__{server}__{tool}", arguments)

    def launch(self, prompt, model, resume):
        tools = "Bash,Read,Edit,Write,Agent,mcp__deedlog,mcp__fs"
        arguments = ["-p", prompt, "--permission-mode", "acceptEdits", "--allowedTools", tools]
        variables = {"ANTHROPIC_BASE_URL": model.url, "ANTHROPIC_API_KEY": "none"}
        return arguments + ["--continue"] * resume, variables | {
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"
        }


class Codex(Agent):
    name = "codex"

    def shell(self, command, why=None):
        return Call("exec_command", {"cmd": command})

    def read(self, name):
        return self.shell(f"cat {name}")

    def edit(self, name, old, new):
        return Call(
            "apply_patch", f"*** Begin Patch\n*** Update File: {name}\n@@\n-{old}\n+{new}\n*** End Patch\n"
        )

    def mcp(self, server, tool, **arguments):
        return Call(tool, arguments, f"mcp__{server}")

    def launch(self, prompt, model, resume):
        settings = {
            "model": "gpt-5.5",
            "model_provider": "scripted",
            "model_providers.scripted.name": "scripted",
            "model_providers.scripted.base_url": f"{model.url}/v1",
            "approval_policy": "never",
            "sandbox_mode": "danger-full-access",
        }
        options = [word for name, value in settings.items() for word in ("-c", f"{name}={json.dumps(value)}")]
        return ["exec", *["resume", "--last"] * resume, "--skip-git-repo-check", *options, prompt], {}

    def hooks(self):
        """What Codex itself says of each hook."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        requests = [
            {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "test", "version": "1"}}},
            {"id": 2, "method": "hooks/list", "params": {"cwds": [str(self.folder)]}},
        ]
        with ScriptedModel({}) as model:
            env = self.environment() | {"HTTPS_PROXY": model.url, "HTTP_PROXY": model.url}
            with subprocess.Popen([PROGRAMS / "codex", "app-server"], env=env, text=True, **pipes) as server:
                for request in requests:
                    print(json.dumps(request), file=server.stdin, flush=True)
                    answer = next(
                        it for it in map(json.loads, server.stdout) if it.get("id") == request["id"]
                    )
        return answer["result"]["data"][0]["hooks"]

    def trust_hooks(self):
        """What a user does with /hooks."""
        hooks = self.hooks()
        with (self.home / ".codex/config.toml").open("a") as config:
            for hook in hooks:
                config.write(f'\n[hooks.state."{hook["key"]}"]\ntrusted_hash = "{hook["currentHash"]}"\n')


class Gemini(Agent):
    name = "gemini"

    def shell(self, command, why="A step"):
        return Call("run_shell_command", {"command": command, "description": why})

    def read(self, name):
        return Call("read_file", {"file_path": self.path(name)})

    def edit(self, name, old, new):
        change = {"old_string": old, "new_string": new, "instruction": "Change it."}
        return Call("replace", {"file_path": self.path(name)} | change)

    def mcp(self, server, tool, **arguments):
        return Call(f"mcp_{server}_{tool}", arguments)

    def launch(self, prompt, model, resume):
        """It reads its model's answers from a file."""
        rounds = [
            [{"functionCall": {"id": call.id, "name": call.tool, "args": call.arguments}} for call in calls]
            for calls in model.scripts[prompt]
        ]
        answers = self.home.parent / "answers.jsonl"
        with answers.open("w") as file:
            for parts in [*rounds, [{"text": LAST_WORDS}]]:
                answer = {
                    "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}]
                }
                print(json.dumps({"method": "generateContentStream", "response": [answer]}), file=file)
        arguments = ["-p", prompt, "--yolo", "-m", "gemini-2.5-pro", "--fake-responses", answers]
        variables = {"GEMINI_API_KEY": "none", "GEMINI_CLI_TRUST_WORKSPACE": "true"}
        return arguments + ["--resume", "latest"] * resume, variables


class Copilot(Agent):
    name = "copilot"

    def shell(self, command, why="A step"):
        return Call("bash", {"command": command, "description": why})

    def read(self, name):
        return Call("view", {"path": self.path(name)})

    def edit(self, name, old, new):
        return Call("edit", {"path": self.path(name), "old_str": old, "new_str": new})

    def mcp(self, server, tool, **arguments):
        return Call(f"{server}-{tool}", arguments)

    def launch(self, prompt, model, resume):
        provider = {"TYPE": "anthropic", "BASE_URL": model.url, "API_KEY": "none"}
        variables = {f"COPILOT_PROVIDER_{name}": value for name, value in provider.items()}
        arguments = ["-p", prompt, "--allow-all-tools", "--model", "claude-sonnet-4.5"]
        return arguments + ["--continue"] * resume, variables | {"COPILOT_OFFLINE": "true"}


AGENTS = {agent.name: agent for agent in (Claude, Codex, Gemini, Copilot)}

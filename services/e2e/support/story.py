"""A coding agent's run of two turns, for the tests of the page."""

from workspace import Agent, sh


def two_turns(machine):
    """The first edits plan.txt and makes notes.txt. The second deletes old.txt."""
    (machine.project / "plan.txt").write_text("Launch\nWe ship on Friday at noon.\n")
    (machine.project / "old.txt").write_text("old\n")
    agent = Agent(machine)
    agent.prompt("Move the launch to Monday")
    run(agent, "grep -r Friday plan.txt")
    run(agent, "sed -i s/Friday/Monday/ plan.txt; echo moved > notes.txt")
    agent.prompt("Tidy up")
    run(agent, "rm -v old.txt")
    return agent


def run(agent, command):
    """Its hook is told what the command printed."""
    call = agent.session.shell(command)
    assert agent.session.denial(call) is None
    agent.session.finish(call, sh(agent.machine, command, agent.folder))


def files_of(machine):
    return {file.name: file.read_text() for file in machine.project.iterdir() if file.is_file()}

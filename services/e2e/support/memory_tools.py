"""The memory tools of an MCP client, as methods."""

from contextlib import asynccontextmanager


class Memory:
    def __init__(self, client):
        self.client = client

    async def call(self, tool, fails=False, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert result.is_error == fails, result
        return result.structured_content

    async def commit(self, text, **arguments):
        return await self.call("commit_memory", canonical_text=text, **arguments)

    async def stored(self, text, **arguments):
        """Commits, confirms where that is needed, and gives the id."""
        answer = await self.commit(text, **arguments)
        if answer["status"] == "confirmation_required":
            answer = await self.call("confirm_memory", confirmation_id=answer["confirmation_id"])
        assert answer["status"] == "committed", answer
        return answer["memory"]["id"]

    async def recall(self, query, **arguments):
        pack = await self.call("context_pack", query=query, **arguments)
        return [memory["canonical_text"] for memory in pack["relevant_memories"]]


@asynccontextmanager
async def agent(deedlog, *flags):
    async with deedlog.mcp(*flags) as client:
        yield Memory(client)

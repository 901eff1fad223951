"""A server made with the official Python SDK, on HTTP, on the listening socket that it inherits."""

import socket
import sys

import uvicorn
from mcp.server.mcpserver import MCPServer

server = MCPServer("sdk")


@server.tool()
def get_sum(a: float, b: float) -> float:
    return a + b


app = server.sse_app() if sys.argv[2:] == ["sse"] else server.streamable_http_app()
config = uvicorn.Config(app, log_level="error")
uvicorn.Server(config).run([socket.socket(fileno=int(sys.argv[1]))])

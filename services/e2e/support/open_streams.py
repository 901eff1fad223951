"""The kinds of stream that a port serves. Each function opens one, and gives one that waits for its end."""

import grpc
import pytest
from mcp_peers import HTTP, NEW, OLD
from rpc import Rpc

ACCEPT = {"Accept": "application/json, text/event-stream"}


def send(method, url, secret, headers, message=None):
    """A response whose body is still to be read."""
    headers = {"Authorization": f"Bearer {secret}", **ACCEPT, **headers}
    body = message and {"jsonrpc": "2.0", **message}
    return HTTP.send(HTTP.build_request(method, url, headers=headers, json=body, timeout=60), stream=True)


def opened(response):
    assert (response.status_code, response.headers["Content-Type"]) == (200, "text/event-stream")
    return response.read


def begin_session(url, secret):
    """The headers of a new MCP session of the older era."""
    hello = {"protocolVersion": OLD, "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    begun = send("POST", f"{url}/mcp", secret, {}, {"id": 0, "method": "initialize", "params": hello})
    begun.read()
    session = {"Mcp-Session-Id": begun.headers["Mcp-Session-Id"], "MCP-Protocol-Version": OLD}
    send("POST", f"{url}/mcp", secret, session, {"method": "notifications/initialized"}).read()
    return session


def ping(url, secret, session):
    return send("POST", f"{url}/mcp", secret, session, {"id": 1, "method": "ping"}).status_code


def mcp_session(url, secret):
    return opened(send("GET", f"{url}/mcp", secret, begin_session(url, secret)))


def mcp_listener(url, secret):
    meta = {"protocolVersion": NEW, "clientCapabilities": {}}
    params = {"notifications": {"toolsListChanged": True}}
    params["_meta"] = {f"io.modelcontextprotocol/{name}": value for name, value in meta.items()}
    headers = {"MCP-Protocol-Version": NEW, "Mcp-Method": "subscriptions/listen"}
    message = {"id": 1, "method": "subscriptions/listen", "params": params}
    return opened(send("POST", f"{url}/mcp", secret, headers, message))


def rest_events(url, key):
    return opened(send("GET", f"{url}/api/v1/stream?view=activity", key, {}))


def grpc_feed(method, **request):
    def begin(url, key):
        rpc = Rpc(url, key)
        feed = rpc(method, **request)
        feed.initial_metadata()
        assert feed.is_active()

        def wait():
            with rpc.channel, pytest.raises(grpc.RpcError, match=r"was revoked|has expired"):
                list(feed)

        return wait

    return begin


MCP_STREAMS = [mcp_session, mcp_listener]
NODE_STREAMS = [
    *MCP_STREAMS,
    rest_events,
    grpc_feed("Ledger/Subscribe"),
    grpc_feed("Activity/Watch"),
    grpc_feed("Memory/Watch"),
    grpc_feed("Gateway/Attach", gateway_id="g"),
    grpc_feed("grpc.health.v1.Health/Watch"),
]

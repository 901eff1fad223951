"""A gateway node follows the lead from one member of a cluster to another."""

import signal

from gateway_node import GatewayNode
from harness import eventually, fetch
from mcp_peers import Http, behind
from open_streams import mcp_session


def test_a_gateway_leaves_a_paused_leader_and_hears_of_revocations_from_the_next(clusters):
    cluster = clusters("replicated")
    old = cluster.first
    heir = cluster.join()
    host, _ = cluster.client()
    fixture = behind(host)
    key = old.key("ana", "agent")
    gateway = GatewayNode(host, [heir.url, old.url], old.key("edge", "gateway"))

    def save():
        result = Http(gateway.url, key).declare("write", "fx:save")
        return not result.get("isError") and result["_meta"]["deedlog"]["call_id"]

    first = eventually(save)
    old.process.send_signal(signal.SIGSTOP)
    second = eventually(save, seconds=120)
    assert [row["id"] for row in heir.rows("--tool", "save", "--status", "success")] == [second, first]
    assert len(fixture.calls()) == 2

    old.process.send_signal(signal.SIGCONT)
    eventually(lambda: not old.leads())
    cluster.level(old)
    ends = [mcp_session(url, key) for url in (gateway.url, old.url)]
    heir.run("keys", "revoke", "ana")
    for wait_for_end in ends:
        wait_for_end()
    assert {fetch(f"{url}/mcp", key, b"{}")[0] for url in (gateway.url, old.url, heir.url)} == {401}

"""/metrics says what happened, to those who may read the ledger's facts."""

import re
import resource
import signal

from canary import CANARY
from gateway_node import GatewayNode
from harness import ROOT, eventually, fetch, notes
from mcp_peers import Fixture, Http, behind, code
from observing import Scrape

MANUAL = (ROOT / "docs/monitoring.md").read_text()


def watched(deedlog, *flags):
    """Starts a node. Gives its process, its URL, and a function that scrapes it."""
    process, url = deedlog.serve(*flags)
    key = deedlog.key("prometheus", "viewer")
    return process, url, lambda at=url: checked(Scrape(at, key))


def checked(scrape):
    assert len(set(scrape.series())) == len(scrape.series())
    for family in scrape.families:
        name = family.name + "_total" * (family.type == "counter")
        assert family.documentation and family.type in ("counter", "gauge", "histogram"), name
        assert re.search(rf"^\| [^|]*`{name.removeprefix('deedlog_')}`", MANUAL, re.M), name
    return scrape


def test_decisions_outcomes_and_times_are_counted(deedlog):
    behind(deedlog)
    _, url, scrape = watched(deedlog)
    client = Http(url, deedlog.key("web", "agent"))
    for _ in range(3):
        client.declare("read", "fx:echo")
    assert code(client.declare("read", "fx:refuse")) == "upstream_error"
    assert code(client.declare("read", "fx:shred")) == "annotation_mismatch"

    now = scrape()
    assert now("decisions_total", decision="allowed", code="none") == 4
    assert now("decisions_total", decision="denied", code="annotation_mismatch") == 1
    assert now("upstream_calls_total", server="fx", status="success") == 3
    assert now("upstream_calls_total", server="fx", status="error") == 1
    assert now("upstream_call_seconds_count", server="fx") == 4
    assert now("record_seconds_count") == 9
    assert [now("activity_rows", status=it) for it in ("success", "error", "blocked")] == [3, 1, 1]
    assert now("entries") == len(deedlog.entries())
    assert (now("leader"), now("takes_writes"), now("alarm"), now("overloaded_total")) == (1, 1, 0, 0)
    eventually(lambda: (now := scrape())("projection_lag_entries") == now("checkpoint_lag_entries") == 0)


def test_appends_and_syncs_are_timed(deedlog):
    _, _, scrape = watched(deedlog)
    before = scrape()
    for batch in range(5):
        deedlog.append(notes(10, start=batch * 10))
    after = scrape()
    for name in ("append_seconds", "sync_seconds"):
        assert after(f"{name}_count") - before(f"{name}_count") == 5
        assert after(f"{name}_sum") > before(f"{name}_sum")
        buckets = [(float(it.labels["le"]), it.value) for it in after.all(f"{name}_bucket")]
        assert buckets[0][0] == 0.0001 and buckets[-1] == (float("inf"), after(f"{name}_count"))


def test_callers_cannot_add_series(deedlog):
    behind(deedlog)
    _, url, scrape = watched(deedlog)

    def series_after(n):
        client = Http(url, deedlog.key(f"{CANARY}{n}", "agent"))
        assert code(client.declare("read", f"{CANARY}{n}:{CANARY}{n}")) == "unknown_tool"
        client.declare("read", "fx:echo", {"text": f"{CANARY}{n}"})
        deedlog.append([{"kind": f"custom.{CANARY}{n}"}])
        return set(scrape().series())

    assert series_after(0) == series_after(1) and CANARY not in scrape().text


def test_a_servers_health_and_its_open_calls(deedlog):
    fixture = Fixture(deedlog, transport="http")
    odd = 'odd "name" \\'
    deedlog.configure({"fx": fixture.entry, odd: {"command": "false"}, "unset": {"url": "${env:UNSET}"}})
    _, url, scrape = watched(deedlog)
    client = Http(url, deedlog.key("web", "agent"))
    client.declare("read", "fx:echo")
    assert {it.labels["server"]: it.value for it in scrape().all("upstream_up")} == {
        "fx": 1,
        odd: 0,
        "unset": 0,
    }
    assert scrape()("upstream_tools", server="fx") > 0

    request = ["call", "tool-read", "fx:wait", "-j", f'{{"until": "{deedlog.root}/never"}}']
    deedlog.env["DEEDLOG_KEY"] = client.key
    deedlog.spawn(*request, "--url", url)
    eventually(lambda: fixture.calls("wait"))
    assert scrape()("open_calls") == 1
    fixture.process.kill()
    eventually(lambda: (now := scrape())("upstream_up", server="fx") == now("open_calls") == 0)


def test_the_relays_lag_grows_while_the_broker_is_down(deedlog, broker):
    _, _, scrape = watched(deedlog, "--nats", broker.url)

    def relay():
        return (now := scrape())("nats_up"), now("relay_lag_entries")

    eventually(lambda: relay() == (1, 0))
    broker.stop()
    deedlog.append(notes(7))
    eventually(lambda: relay() == (0, 7))
    broker.start()
    eventually(lambda: relay() == (1, 0))


def test_a_followers_lag_shows_on_the_leader_and_on_itself(clusters):
    cluster = clusters("local")
    leader = cluster.first
    follower = cluster.join()
    name = follower.status()["cluster"]["member"]

    def scrape(member):
        return checked(Scrape(member.url, cluster.key))

    eventually(lambda: scrape(leader)("follower_lag_entries", member=name) == 0)
    follower.process.send_signal(signal.SIGSTOP)
    leader.append(notes(7))
    assert scrape(leader)("follower_lag_entries", member=name) == 7
    follower.process.send_signal(signal.SIGCONT)
    eventually(lambda: scrape(leader)("follower_lag_entries", member=name) == 0)
    eventually(lambda: scrape(follower)("own_lag_entries") == 0)
    assert [scrape(member)("leader") for member in (leader, follower)] == [1, 0]


def test_a_failed_write_raises_the_alarm(deedlog):
    behind(deedlog)
    node, url, scrape = watched(deedlog)
    client = Http(url, deedlog.key("web", "agent"))
    client.declare("read", "fx:echo")
    resource.prlimit(node.pid, resource.RLIMIT_FSIZE, (100_000, resource.RLIM_INFINITY))
    assert code(client.declare("read", "fx:echo", {"text": "x " * 100_000})) == "ledger_unavailable"
    now = scrape()
    assert (now("alarm"), now("takes_writes")) == (1, 0)
    assert (now("unrecorded_refusals_total", code="ledger_unavailable"), now("decisions_total")) == (1, 1)


def test_a_gateway_node_has_metrics_of_its_own_even_without_its_ledger(deedlog):
    behind(deedlog)
    node, url, scrape = watched(deedlog)
    keys = {role: deedlog.key(role, role) for role in ("agent", "gateway", "viewer")}
    scoped = deedlog.key("scoped", "viewer", "--server", "fx")
    gateway = GatewayNode(deedlog, [url], keys["gateway"]).url
    Http(gateway, keys["agent"]).declare("read", "fx:echo")

    now = scrape(gateway)
    assert (now("decisions_total"), now("upstream_up"), now("ledger_up"), now("entries")) == (1, 1, 1, None)
    assert (scrape()("decisions_total"), scrape()("activity_rows", status="success")) == (None, 1)
    for at in (url, gateway):
        assert [fetch(f"{at}/metrics", key)[0] for key in (None, keys["agent"], scoped)] == [401, 403, 403]
    assert fetch(f"{gateway}/mcp", keys["viewer"], b"{}")[0] == 401

    node.kill()
    eventually(lambda: scrape(gateway)("ledger_up") == 0)

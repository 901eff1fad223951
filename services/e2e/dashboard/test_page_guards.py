"""What recorded text and other sites cannot do in the page."""

import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from browser import button, go_to, link, sign_in
from harness import published_call
from mcp_peers import Stdio, behind
from playwright.sync_api import expect
from rest import Rest

MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script>\"'&amp;"


def test_markup_in_every_field_stays_text(deedlog, page):
    behind(deedlog, approval={"require_for": ["destructive"]})
    agent = Stdio(deedlog, "--run", "r")
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    intent = {"operation_type": "destructive", "reason": MARKUP}
    agent.call("call_tool_destructive", name="fx:shred", args={MARKUP: f"\u202e{MARKUP}"}, intent=intent)
    agent.declare("write", "fx:add_tool", {"name": MARKUP})
    agent.declare("read", f"{MARKUP}:{MARKUP}")
    agent.declare("read", "fx:echo", {MARKUP: MARKUP})
    texts = {"title": MARKUP, "source_refs": [MARKUP], "conversation_excerpt": MARKUP}
    agent.call("commit_memory", canonical_text=MARKUP, **texts)
    agent.call("commit_memory", canonical_text=f"Perhaps {MARKUP}", confidence=0.6, **texts)
    names = {"server": MARKUP, "tool": MARKUP, "agent": MARKUP, "run_id": "r"}
    deedlog.append(published_call("published", content={"reason": MARKUP}, **names))

    def shows_text(within):
        expect(within).to_contain_text("<img src=x onerror=alert(1)>")
        expect(within.get_by_label("Loading")).to_have_count(0)
        expect(page.locator("main img, main script")).to_have_count(0)

    main = page.get_by_role("main")
    drawer = page.get_by_role("dialog")
    sign_in(page, deedlog)
    site = page.url.split("#")[0]
    shows_text(main)
    for row in deedlog.rows("--type", "tool_call"):
        page.goto(f"{site}#/activity?row={row['id']}")
        shows_text(drawer)
    page.goto(f"{site}#/inbox")
    expect(page.get_by_role("article")).to_have_count(3)
    for item in page.get_by_role("article").all():
        shows_text(item)
    expect(main).to_contain_text("\\u{202e}")
    go_to(page, "Memory")
    page.locator(".memory").click()
    shows_text(drawer)
    for view in (
        "runs?id=r",
        "search?text=onerror",
        f"runs?id={MARKUP}",
        f"activity?tool={MARKUP}",
        f"runs?folder={MARKUP}",
    ):
        page.goto(f"{site}#/{view}")
        shows_text(main)
    assert all(url.startswith((f"{site}api/v1/", f"{site}assets/")) or url == site for url in requests)


def test_the_policy_stops_markup_even_where_a_script_would_write_it(deedlog, chromium):
    with chromium.new_page() as page:
        policy = page.goto(link(deedlog)).headers["content-security-policy"]
        assert "default-src 'none'" in policy and "unsafe" not in policy
        with pytest.raises(Exception, match="TrustedHTML"):
            page.evaluate("markup => { document.body.innerHTML = markup }", MARKUP)


@pytest.fixture
def other_site(tmp_path):
    """An empty site on another port of loopback."""
    (tmp_path / "site").mkdir()
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_request_from_another_origin_changes_nothing(deedlog, page, other_site):
    url = deedlog.serve()[1]
    key = deedlog.key("known", "admin")
    sign_in(page, deedlog)
    before = deedlog.entries()
    statuses = []
    page.goto(other_site)
    page.on("response", lambda response: statuses.append(response.status))
    blocked = page.evaluate(
        """async ([keys, key]) => {
            const post = { method: "POST", body: JSON.stringify({ name: "new", role: "admin" }) };
            await fetch(keys, { ...post, mode: "no-cors", credentials: "include" }).catch(() => {});
            return fetch(keys, { ...post, headers: { "x-api-key": key } }).then(() => false, () => true);
        }""",
        [f"{url}/api/v1/keys", key],
    )
    page.set_content(f'<form method="post" action="{url}/api/v1/stop"><button>Send</button></form>')
    with page.expect_navigation() as sent:
        button(page, "Send").click()
    assert blocked and sent.value.status == 403 and 200 not in statuses
    assert deedlog.entries() == before


def test_an_allowed_origin_follows_the_stream_with_a_token(deedlog, page, other_site):
    deedlog.configure(allowed_origins=[other_site])
    url = deedlog.serve()[1]
    token = Rest(url, deedlog.key("wall", "viewer")).post("/tokens")["token"]
    deedlog.append(published_call("a", "blocked"))
    page.goto(other_site)
    first = "url => new Promise(done => { new EventSource(url).onmessage = e => done(JSON.parse(e.data)) })"
    assert page.evaluate(first, f"{url}/api/v1/stream?from_seq=1&token={token}")["rows"][0]["id"] == "a"

"""Server-sent events, and the tokens that open them."""

from itertools import islice

from harness import published_call
from rest import Rest, serve


def changes(stream, count):
    """The next events that hold rows."""
    return list(islice((event for event in stream if "data" in event), count))


def test_a_stream_resumes_after_its_last_event_with_no_gap_or_repeat(deedlog):
    _, api = serve(deedlog, "auditor")
    with api.stream(view="activity") as stream:
        opened_at = next(stream)["id"]
    deedlog.append(event for n in range(300) for event in published_call(f"c{n}", tool="t"))
    with api.stream(opened_at) as stream:
        seen = changes(stream, 7)
    with api.stream(seen[-1]["id"], from_seq=1) as stream:
        seen += changes(stream, 593)
    assert [int(event["id"]) - int(opened_at) for event in seen] == list(range(1, 601))
    rows = [(row["id"], row["status"]) for event in seen for row in event["data"]["rows"]]
    assert rows == [(f"c{n}", status) for n in range(300) for status in ("running", "success")]


def test_one_event_holds_all_the_rows_that_an_entry_changed(deedlog):
    _, api = serve(deedlog)
    api.post("/memory", canonical_text="My name is Ana")
    waiting = api.post("/memory", canonical_text="My name is Bea")["confirmation_id"]
    with api.stream(view="memory") as stream:
        seq = api.post("/memory/confirm", confirmation_id=waiting)["seq"]
        [event] = changes(stream, 1)
    assert event["id"] == str(seq)
    rows = {row["canonical_text"]: row["status"] for row in event["data"]["rows"]}
    assert rows == {"My name is Ana": "superseded", "My name is Bea": "active"}


def test_a_stream_takes_filters_and_refuses_bad_ones(deedlog):
    _, api = serve(deedlog, "viewer")
    deedlog.append(published_call("a", "blocked", server="fs") + published_call("b", "blocked", server="db"))
    with api.stream(server="db", from_seq=1) as stream:
        assert changes(stream, 1)[0]["data"]["rows"][0]["id"] == "b"
    assert "status" in api.get("/stream", 400, status="fine")
    assert "view" in api.get("/stream", 400, view="everything")
    assert "filters" in api.get("/stream", 400, view="ledger", server="db")
    assert "Last-Event-ID" in api.ask("GET", "/stream", 400, headers={"Last-Event-ID": "soon"})


def test_a_token_opens_only_its_own_route_and_ends_with_its_key(deedlog):
    url, api = serve(deedlog, "auditor")
    token = api.post("/tokens")["token"]
    anyone = Rest(url)
    for route in ("/activity", "/bundle"):
        anyone.get(route, 401, token=token)
    Rest(url, token).get("/activity", 401)
    with anyone.stream(view="ledger", from_seq=1, token=token) as stream:
        assert changes(stream, 1)[0]["id"] == "1"
    deedlog.run("keys", "revoke", "the-auditor")
    anyone.get("/stream", 401, token=token)


def test_a_download_token_serves_once(deedlog):
    url, api = serve(deedlog, "auditor")
    query = {"token": api.post("/tokens", purpose="download")["token"], "format": "csv"}
    assert [Rest(url).http.get("/activity/export", params=query).status_code for _ in "12"] == [200, 401]

"""A client whose HTTP stream broke can ask for the rest of it."""

import re

from mcp_peers import behind
from open_streams import begin_session, send


def test_the_latest_answer_can_be_resumed_however_many_came_before(deedlog):
    behind(deedlog, surface="direct")
    url = deedlog.serve()[1]
    secret = deedlog.key("agent", "agent")
    session = begin_session(url, secret)
    params = {"name": "fx__count", "arguments": {"until": "/"}, "_meta": {"progressToken": 1}}
    for number in range(1, 70):
        call = {"id": number, "method": "tools/call", "params": params}
        events = send("POST", f"{url}/mcp", secret, session, call).read().decode()
        first = re.search(r"^id: (.*)$", events, re.M)[1]
        rest = send("GET", f"{url}/mcp", secret, session | {"Last-Event-ID": first}).read().decode()
        assert f'"id":{number},"result"' in rest and events.endswith(rest)

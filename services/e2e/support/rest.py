"""A client of the REST API and its stream."""

import json
from contextlib import contextmanager

import httpx2


class Rest:
    def __init__(self, url, key=None):
        headers = {"X-API-Key": key} if key else {}
        self.http = httpx2.Client(base_url=f"{url}/api/v1", headers=headers, timeout=60, trust_env=False)

    def ask(self, method, route, status=200, **options):
        """The envelope's data, or its error where `status` is one."""
        response = self.http.request(method, route, **options)
        answer = response.json()
        assert (response.status_code, answer["success"]) == (status, status == 200), answer
        return answer["data" if status == 200 else "error"]

    def get(self, route, status=200, /, **query):
        return self.ask("GET", route, status, params=query)

    def post(self, route, status=200, /, **body):
        return self.ask("POST", route, status, json=body)

    @contextmanager
    def stream(self, last_event_id=None, **query):
        """The events of /stream, each a dict of its fields."""
        headers = {} if last_event_id is None else {"Last-Event-ID": str(last_event_id)}
        with self.http.stream("GET", "/stream", params=query, headers=headers) as response:
            assert response.status_code == 200, response.read()
            yield events(response)


def events(response):
    fields = {}
    for line in response.iter_lines():
        name, _, value = line.partition(":")
        if name:
            fields[name] = json.loads(value) if name == "data" else value.strip()
        elif fields:
            yield fields
            fields = {}


def serve(deedlog, role="admin"):
    """Starts a node. Gives its URL, and a client with a key of this role."""
    url = deedlog.serve()[1]
    return url, Rest(url, deedlog.key(f"the-{role}", role))

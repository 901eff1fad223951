"""`deedlog login`: upstream servers that ask for OAuth."""

import re
import socket
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx2
import pytest
from canary import UNCOMPRESSED, holders
from harness import eventually
from issuer import Issuer
from mcp_peers import Stdio, code, ends_as, over_http, text

ADVICE = "it needs a login; run `deedlog login notes`"


class Protected:
    def __init__(self, root):
        self.issuer = Issuer()
        self.log = root / "calls"
        self.log.touch()
        with socket.create_server(("127.0.0.1", 0)) as listener:
            self.url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
            fd = listener.fileno()
            script = Path(__file__).parent / "protected_server.py"
            command = [sys.executable, script, str(fd), self.issuer.url, self.log]
            self.process = subprocess.Popen(command, pass_fds=[fd])
        assert httpx2.post(self.url, timeout=None, trust_env=False).status_code == 401

    def tokens(self):
        """The token of each call that ran."""
        return self.log.read_text().split()


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    server = Protected(tmp_path_factory.mktemp("protected"))
    yield server
    server.process.kill()
    server.process.wait()
    server.issuer.close()


@pytest.fixture
def server(running, deedlog):
    issuer = running.issuer
    issuer.lifetime_s = 3600
    issuer.registers = True
    issuer.consents = True
    issuer.revokes = True
    issuer.is_down = False
    running.log.write_text("")
    deedlog.configure({"notes": {"url": running.url}}, **UNCOMPRESSED)
    return running


def visit(address, follow=True):
    return httpx2.get(address, follow_redirects=follow, timeout=None, trust_env=False)


def log_in(deedlog, browser=lambda page, _: visit(page), status=0):
    """Plays the person, and gives all that the command printed."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    process = deedlog.spawn("login", "notes", "--no-browser", **pipes)
    said = ""
    while not (page := re.search(r"http\S+/authorize\S+", said)):
        said += (line := process.stdout.readline())
        assert line, said
    browser(page[0], process.stdin)
    said += process.stdout.read()
    assert process.wait() == status, said
    return said


def call(client):
    return client.declare("read", "notes:get_proof")


def test_a_running_gateway_says_that_it_needs_a_login_and_then_uses_it(deedlog, server):
    [health] = deedlog.json("doctor", status=1)["servers"]
    assert (health["status"], health["problem"]) == ("needs_login", ADVICE)
    client = Stdio(deedlog)
    assert ADVICE in text(call(client))
    assert "logged in to notes" in log_in(deedlog)
    assert text(call(client)) == f"called with {server.tokens()[0]}"
    assert deedlog.json("doctor")["servers"][0]["status"] == "ready"

    assert deedlog.json("logout", "notes")["removed"]
    assert code(refusal := call(client)) == "login_required" and ADVICE in text(refusal)
    log_in(deedlog)
    assert not call(client).get("isError")
    ends_as(deedlog, "blocked", "success", "error", "success")
    assert len(server.tokens()) == 2


def test_tokens_are_in_one_private_file_and_a_callers_key_stays_here(deedlog, server, capfd):
    said = log_in(deedlog)
    client = over_http(deedlog)
    call(client)
    ends_as(deedlog, "success")
    [token] = server.tokens()
    assert token in server.issuer.secrets and token != client.key
    assert holders(deedlog.data, token) == {"logins"}
    [file] = (deedlog.data / "logins").glob("*.json")
    assert [stat.S_IMODE(path.stat().st_mode) for path in (file, file.parent)] == [0o600, 0o700]
    shown = said + deedlog.run("log").stdout + deedlog.run("doctor").stdout + capfd.readouterr().err
    assert not [secret for secret in server.issuer.secrets if secret in shown]


def test_gateways_refresh_in_turn_and_no_call_runs_twice(deedlog, server):
    log_in(deedlog)
    clients = [Stdio(deedlog) for _ in range(3)]
    for _ in range(2):
        # The server now refuses every token that it took before, and a refresh token works once.
        server.issuer.rotate_key()
        with ThreadPoolExecutor() as pool:
            assert not [result for result in pool.map(call, clients) if result.get("isError")]
    assert len(server.tokens()) == 6 and not set(server.tokens()[:3]) & set(server.tokens()[3:])


def test_a_token_is_refreshed_as_it_expires_and_a_revoked_login_is_named(deedlog, server):
    server.issuer.lifetime_s = 2
    log_in(deedlog)
    server.issuer.lifetime_s = 3600
    first = server.issuer.secrets[-1]
    client = Stdio(deedlog)
    eventually(lambda: call(client) and server.tokens()[-1] != first)
    assert {row["status"] for row in deedlog.rows()} == {"success"}
    server.issuer.grants.clear()
    server.issuer.rotate_key()
    assert code(call(client)) == "login_required"
    assert deedlog.json("doctor", status=1)["servers"][0]["problem"] == ADVICE


def test_a_registered_client_in_an_editors_spelling_with_a_pasted_redirect(deedlog, server):
    server.issuer.registers = False
    assert "oauth.client_id" in deedlog.run("login", "notes", "--no-browser", status=2).stderr
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    redirect = f"http://127.0.0.1:{port}/callback"
    server.issuer.clients["mine"] = {"client_secret": "from-the-env", "redirect_uris": [redirect]}
    oauth = {"clientId": "mine", "CLIENT_SECRET": "${SECRET}", "callbackPort": port, "scopes": ["notes", "x"]}
    deedlog.configure({"notes": {"url": server.url, "oauth": oauth}})
    deedlog.env["SECRET"] = "from-the-env"

    def paste(page, terminal):
        visit(f"{redirect}?code=stray&state=another")
        print(visit(page, follow=False).headers["Location"], file=terminal, flush=True)

    assert "does not answer this login" in log_in(deedlog, paste)
    server.issuer.rotate_key()
    assert not call(Stdio(deedlog)).get("isError")
    assert not holders(deedlog.data, "from-the-env")


def test_a_login_that_fails_says_why_and_keeps_the_last(deedlog, server):
    log_in(deedlog)
    server.issuer.consents = False
    assert "its issuer said access_denied" in log_in(deedlog, status=1)
    assert deedlog.json("doctor")["ok"]


def test_a_login_stays_with_its_url_and_too_few_scopes_are_named(deedlog, server):
    log_in(deedlog)
    deedlog.configure({"notes": {"url": f"{server.url}?other", "oauth": {"scopes": ["other"]}}})
    assert deedlog.json("doctor", status=1)["servers"][0]["status"] == "needs_login"
    deedlog.configure({"notes": {"url": server.url, "oauth": {"scopes": ["other"]}}})
    log_in(deedlog)
    assert 'lacks the scope "notes"' in deedlog.json("doctor", status=1)["servers"][0]["problem"]
    log_in(deedlog)
    assert deedlog.json("doctor")["ok"]


def test_servers_that_take_no_login_are_refused_by_name(deedlog):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/mcp"
        servers = {"fs": {"command": "x"}, "keyed": {"url": url, "headers": {"authorization": "Bearer x"}}}
        deedlog.configure({**servers, "down": {"url": url}, "odd": {"url": "ftp://127.0.0.1/"}})
        for name, status, why in [
            ("nope", 2, "has no server"),
            ("fs", 2, "only a server with a url"),
            ("keyed", 2, "Authorization header"),
            ("odd", 2, "must be an https"),
            ("down", 3, "cannot be reached"),
        ]:
            assert why in deedlog.run("login", name, "--no-browser", status=status).stderr


def test_a_login_steps_up_to_a_scope_that_the_server_asked_for_and_keeps_its_others(deedlog, server):
    log_in(deedlog)
    client = Stdio(deedlog)
    refusal = client.declare("read", "notes:get_proof", {"share": True})
    assert code(refusal) == "login_required" and '"share"' in text(refusal) and ADVICE in text(refusal)
    assert not call(client).get("isError")
    assert "scope=notes+share" in log_in(deedlog)
    assert not client.declare("read", "notes:get_proof", {"share": True}).get("isError")
    assert len(server.tokens()) == 2


def test_logout_revokes_both_tokens(deedlog, server):
    log_in(deedlog)
    issued = server.issuer.secrets[-2:]
    assert deedlog.json("logout", "notes") == {"server": "notes", "removed": True, "revoked": True}
    assert server.issuer.revoked[-2:] == issued


@pytest.mark.parametrize(("fault", "words"), [("revokes", "no way to revoke"), ("is_down", "answered 503")])
def test_logout_deletes_tokens_that_cannot_be_revoked_and_says_so(deedlog, server, fault, words):
    server.issuer.revokes = fault != "revokes"
    log_in(deedlog)
    server.issuer.is_down = fault == "is_down"
    assert words in deedlog.run("logout", "notes").stderr
    assert not deedlog.json("logout", "notes")["removed"]

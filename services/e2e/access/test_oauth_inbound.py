"""`/mcp` takes the tokens of one issuer, whose scopes say what their holders may do."""

import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qsl, urlsplit

import httpx2
import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, ed25519
from gateway_node import GatewayNode
from harness import eventually, fetch, intent_call, mcp_over_http
from issuer import Issuer, new_key
from mcp import Client
from mcp.client.auth import OAuthClientProvider
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.auth import AuthorizationCodeResult, OAuthClientMetadata
from mcp_peers import Fixture, Http, behind, code
from memory_tools import Memory
from open_streams import MCP_STREAMS, begin_session, ping, send
from rpc import Rpc

RESOURCE = "https://mcp.example/mcp"
READ = "deedlog:read"


@pytest.fixture
def issuer():
    issuer = Issuer()
    yield issuer
    issuer.close()


def serve(deedlog, issuer, transport="stdio", **settings):
    fixture = behind(
        deedlog, transport=transport, oauth={"issuer": issuer.url, "resource": RESOURCE}, **settings
    )
    return fixture, deedlog.serve()[1]


def probe(url, token):
    """The status of an empty request, its challenge and its error. 415 means that the token was accepted."""
    answer = send("POST", f"{url}/mcp", token, {})
    answer.read()
    return answer.status_code, answer.headers.get("WWW-Authenticate"), answer.text


def catalog(url, secret):
    found = Http(url, secret).call("retrieve_tools", query="*", limit=100)["structuredContent"]["tools"]
    return {(tool["server"], tool["class"]) for tool in found if tool["server"] != "deedlog"}


class Kept:
    tokens = client = None

    async def get_tokens(self):
        return self.tokens

    async def set_tokens(self, tokens):
        self.tokens = tokens

    async def get_client_info(self):
        return self.client

    async def set_client_info(self, client):
        self.client = client


@pytest.mark.anyio
async def test_the_official_client_finds_the_issuer_signs_in_and_its_token_goes_no_further(deedlog, issuer):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    url = f"http://{address}/mcp"
    kept = Kept()
    answer = {}
    fixture = behind(deedlog, transport="http", listen=address, oauth={"issuer": issuer.url, "resource": url})
    deedlog.run("keys", "list")

    async def visit(page):
        answer.update(parse_qsl(urlsplit(httpx2.get(page, trust_env=False).headers["Location"]).query))

    async def come_back():
        return AuthorizationCodeResult(**answer)

    about = OAuthClientMetadata(
        redirect_uris=[f"{issuer.url}/back"], token_endpoint_auth_method="client_secret_post"
    )
    auth = OAuthClientProvider(url, about, kept, visit, come_back)
    async with httpx2.AsyncClient(auth=auth, timeout=None, trust_env=False) as http:
        async with Client(streamable_http_client(url, http_client=http)) as client:
            assert not (await intent_call(client, "read", "fx:echo", a=1)).is_error

    assert [row["agent"] for row in deedlog.rows("--tool", "echo")] == ["oauth:user-1"]
    (call,) = fixture.calls()
    assert "host" in call["headers"] and "authorization" not in call["headers"]
    assert kept.tokens.access_token not in json.dumps([call, deedlog.entries()])


def test_a_token_is_checked_for_signature_issuer_audience_time_and_scope(deedlog, issuer):
    _, url = serve(deedlog, issuer)
    now = int(time.time())
    claims = jwt.decode(issuer.mint(RESOURCE, READ), options={"verify_signature": False})
    metadata = 'resource_metadata="https://mcp.example/.well-known/oauth-protected-resource/mcp"'
    refused = [
        (issuer.mint(RESOURCE, READ, key=new_key()), "no key of the issuer's"),
        (issuer.mint(RESOURCE, READ, kid="other"), "no key of the issuer's"),
        (issuer.mint(RESOURCE, READ, iss=f"{issuer.url}/other"), "another issuer"),
        (issuer.mint("https://other.example/mcp", READ), "another audience"),
        (issuer.mint(None, READ), "no aud"),
        (issuer.mint(RESOURCE, READ, exp=now - 1), "expired"),
        (issuer.mint(RESOURCE, READ, exp=None), "exp"),
        (issuer.mint(RESOURCE, READ, nbf=now + 3000), "not valid yet"),
        (issuer.mint(RESOURCE, READ, sub=""), "no sub"),
        (
            jwt.encode(claims, "a shared secret, as long as a hash", "HS256", {"kid": issuer.kid}),
            "public-key",
        ),
        (jwt.encode(claims, None, "none"), "not a signed JWT"),
        ("a.b.c", "not a signed JWT"),
    ]
    for token, says in refused:
        status, challenge, error = probe(url, token)
        assert (status, challenge) == (401, f'Bearer error="invalid_token", {metadata}') and says in error, (
            says
        )
    status, challenge, _ = probe(url, issuer.mint(RESOURCE, "openid deedlog"))
    assert status == 403 and 'error="insufficient_scope", scope="deedlog:read ' in challenge

    for token in (
        issuer.mint(["other", RESOURCE], f"openid {READ}"),
        issuer.mint(RESOURCE, None, scp=[READ]),
    ):
        assert probe(url, token)[0] == 415
        assert fetch(f"{url}/api/v1/activity", token)[0] == 401
        assert (
            Rpc(url, deedlog.key(f"k{len(token)}", "agent")).code("Memory/List", key=token)
            == "UNAUTHENTICATED"
        )
    failures = {"invalid_token", "expired_token"}
    eventually(lambda: {entry["facts"].get("reason") for entry in deedlog.entries()} >= failures)


def test_scopes_give_catalogs_and_never_add_up_to_more_than_each_allows(deedlog, issuer):
    entry = Fixture(deedlog).entry
    scopes = {
        "a:read": {"servers": ["a"], "max_class": "read"},
        "b:read": {"servers": ["b"], "max_class": "read"},
        "b:write": {"servers": ["b"], "max_class": "write"},
    }
    deedlog.configure(
        {"a": entry, "b": entry}, oauth={"issuer": issuer.url, "resource": RESOURCE, "scopes": scopes}
    )
    _, url = deedlog.serve()
    for scope, sees in [
        ("a:read", {("a", "read")}),
        ("a:read b:read", {("a", "read"), ("b", "read")}),
        ("b:read b:write", {("b", "read"), ("b", "write")}),
        ("a:read b:write", {("b", "read"), ("b", "write")}),
    ]:
        assert catalog(url, issuer.mint(RESOURCE, scope)) == sees, scope
    assert len(catalog(url, deedlog.key("all", "agent"))) == 6
    assert (
        code(Http(url, issuer.mint(RESOURCE, "a:read b:write")).declare("write", "a:save")) == "unknown_tool"
    )


@pytest.mark.anyio
async def test_each_subject_has_its_own_name_and_memory_on_a_gateway_node_too(deedlog, issuer):
    _, url = serve(deedlog, issuer)
    gateway = GatewayNode(deedlog, [url], deedlog.key("edge", "gateway", "--max-class", "write"))
    ana, lookalike = (issuer.mint(RESOURCE, "deedlog:destructive", sub=sub) for sub in ("idp|ana", "idp_ana"))
    async with mcp_over_http(gateway.url, ana) as client:
        await Memory(client).stored("The release train leaves on Friday.")
    for endpoint, secret, found in [
        (url, ana, 1),
        (gateway.url, lookalike, 0),
        (url, deedlog.key("k", "agent"), 0),
    ]:
        async with mcp_over_http(endpoint, secret) as client:
            assert len(await Memory(client).recall("release train")) == found
    assert code(Http(gateway.url, ana).declare("destructive", "fx:shred")) == "unknown_tool"
    assert fetch(f"{gateway.url}/.well-known/oauth-protected-resource")[1]["resource"] == RESOURCE
    deedlog.run("keys", "create", "oauth:idp_ana", "--role", "agent", status=2)


def test_the_issuer_is_asked_for_new_keys_and_not_for_each_call(deedlog, issuer):
    _, url = serve(deedlog, issuer)
    old = issuer.mint(RESOURCE, READ)
    assert probe(url, old)[0] == 415
    asked = len(issuer.requests)
    assert {probe(url, old)[0] for _ in range(5)} == {415} and len(issuer.requests) == asked

    issuer.rotate_key()
    new = issuer.mint(RESOURCE, READ)
    issuer.is_down = True
    status, _, error = probe(url, new)
    assert status == 503 and "issuer is not in reach" in error
    assert probe(url, old)[0] == 415
    issuer.is_down = False
    assert (probe(url, new)[0], probe(url, old)[0]) == (415, 401)


def test_expiry_ends_a_tokens_streams_but_not_its_session_or_a_call_under_way(deedlog, issuer):
    fixture, url = serve(deedlog, issuer, surface="direct")
    assert Http(url, issuer.mint(RESOURCE, READ)).tools()
    token = issuer.mint(RESOURCE, READ, exp=int(time.time()) + 8)
    gate = deedlog.root / "gate"
    session = begin_session(url, token)
    ends = [begin(url, token) for begin in MCP_STREAMS]
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(Http(url, token).call, "fx__wait", until=str(gate))
        try:
            eventually(fixture.calls)
            for wait_for_end in ends:
                wait_for_end()
        finally:
            gate.touch()
        assert answer.result()["structuredContent"] == {"waited": True}
    assert (ping(url, token, session), ping(url, issuer.mint(RESOURCE, READ), session)) == (401, 200)


def test_an_issuer_in_the_clear_beyond_loopback_is_a_config_error(deedlog):
    deedlog.configure(oauth={"issuer": "http://login.example", "resource": RESOURCE})
    assert "must be an https:// URL" in deedlog.run("doctor", status=2).stderr


KEY_MAKERS = {
    **dict.fromkeys(["RS384", "RS512", "PS256", "PS384", "PS512"], new_key),
    "ES256": lambda: ec.generate_private_key(ec.SECP256R1()),
    "ES384": lambda: ec.generate_private_key(ec.SECP384R1()),
    "EdDSA": ed25519.Ed25519PrivateKey.generate,
}


@pytest.mark.parametrize("algorithm", KEY_MAKERS)
def test_each_public_key_algorithm_accepts_the_issuers_key_and_no_other(deedlog, issuer, algorithm):
    issuer.algorithm = algorithm
    issuer.key = KEY_MAKERS[algorithm]()
    _, url = serve(deedlog, issuer)
    assert probe(url, issuer.mint(RESOURCE, READ))[0] == 415
    assert probe(url, issuer.mint(RESOURCE, READ, key=KEY_MAKERS[algorithm]()))[0] == 401


def test_a_revoked_holder_is_shut_out_everywhere_until_readmitted(deedlog, issuer):
    _, url = serve(deedlog, issuer)
    gateway = GatewayNode(deedlog, [url], deedlog.key("edge", "gateway", "--max-class", "write"))
    ana, bo = (issuer.mint(RESOURCE, READ, sub=sub) for sub in ("ana@example.com", "bo"))
    streams = [send("GET", f"{it}/mcp", ana, begin_session(it, ana)) for it in (url, gateway.url)]
    name = deedlog.json("keys", "revoke", "oauth:ana@example.com")["name"]
    fresh = issuer.mint(RESOURCE, READ, sub="ana@example.com")
    assert [probe(url, token)[0] for token in (ana, fresh, bo)] == [401, 401, 415]
    for stream in streams:
        stream.read()
    assert "was revoked" in probe(gateway.url, fresh)[2]
    assert [key["name"] for key in deedlog.json("keys", "list")["keys"] if key.get("revoked_at")] == [name]
    assert probe(url, name)[0] == 401

    deedlog.run("keys", "readmit", name)
    assert probe(url, ana)[0] == 415
    eventually(lambda: probe(gateway.url, ana)[0] == 415)
    assert "is not revoked" in deedlog.run("keys", "readmit", name, status=1).stderr

"""An OAuth 2.1 issuer on loopback, strict about what a client must send. It asks nobody to sign in."""

import base64
import hashlib
import json
import secrets
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa


def new_key():
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)


class Issuer:
    def __init__(self):
        self.requests = []
        self.secrets = []
        self.clients = {}
        self.codes = {}
        self.grants = {}
        self.revoked = []
        # What a test may change.
        self.lifetime_s = 3600
        self.registers = True
        self.consents = True
        self.revokes = True
        self.is_down = False
        self.lock = threading.Lock()
        self.rotate_key()
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.server.issuer = self
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=(0.05,), daemon=True).start()

    def close(self):
        self.server.shutdown()
        self.server.server_close()

    def rotate_key(self):
        self.key = new_key()
        self.algorithm = "RS256"
        self.kid = secrets.token_hex(8)

    def mint(self, audience, scope="", key=None, kid=None, **claims):
        """A JWT. `claims` override the usual ones, and None leaves one out."""
        now = int(time.time())
        usual = {"iss": self.url, "sub": "user-1", "iat": now, "exp": now + self.lifetime_s}
        claims = {**usual, "aud": audience, "scope": scope, "jti": secrets.token_hex(8), **claims}
        given = {name: value for name, value in claims.items() if value is not None}
        return jwt.encode(given, key or self.key, self.algorithm, {"kid": kid or self.kid})

    def secret(self):
        self.secrets.append(secrets.token_hex(16))
        return self.secrets[-1]

    def metadata(self, _):
        return 200, {
            "issuer": self.url,
            "authorization_endpoint": f"{self.url}/authorize",
            "token_endpoint": f"{self.url}/token",
            "jwks_uri": f"{self.url}/jwks",
            **({"registration_endpoint": f"{self.url}/register"} if self.registers else {}),
            **({"revocation_endpoint": f"{self.url}/revoke"} if self.revokes else {}),
            "response_types_supported": ["code"],
            "code_challenge_methods_supported": ["S256"],
        }

    def jwks(self, _):
        key = jwt.get_algorithm_by_name(self.algorithm).to_jwk(self.key.public_key(), as_dict=True)
        return 200, {"keys": [{**key, "kid": self.kid, "alg": self.algorithm, "use": "sig"}]}

    def register(self, asked):
        client = {**asked, "client_id": secrets.token_hex(8), "client_secret": self.secret()}
        self.clients[client["client_id"]] = client
        return 201, client

    def authorize(self, asked):
        if asked["redirect_uri"] not in self.clients[asked["client_id"]]["redirect_uris"]:
            return 400, {"error": "invalid_request"}
        answer = {"code": self.secret()} if self.consents else {"error": "access_denied"}
        self.codes[answer.get("code")] = asked
        return 302, f"{asked['redirect_uri']}?{urlencode({**answer, 'state': asked['state']})}"

    def token(self, asked):
        """A code or a refresh token works once, for its own client and resource."""
        if self.clients[asked["client_id"]].get("client_secret") != asked.get("client_secret"):
            return 401, {"error": "invalid_client"}
        if asked["grant_type"] == "refresh_token":
            grant = self.grants.pop(asked["refresh_token"], None)
        else:
            grant = self.codes.pop(asked["code"], None)
            challenge = base64.urlsafe_b64encode(hashlib.sha256(asked["code_verifier"].encode()).digest())
            if grant and grant["code_challenge"] != challenge.decode().rstrip("="):
                grant = None
        if not grant or any(grant[name] != asked[name] for name in ("client_id", "resource")):
            return 400, {"error": "invalid_grant"}
        scope = grant.get("scope", "")
        refresh_token = self.secret()
        self.grants[refresh_token] = grant
        self.secrets.append(access_token := self.mint(grant["resource"], scope))
        tokens = {"access_token": access_token, "refresh_token": refresh_token, "token_type": "Bearer"}
        return 200, {**tokens, "expires_in": self.lifetime_s, "scope": scope}

    def revoke(self, asked):
        if self.clients[asked["client_id"]].get("client_secret") != asked.get("client_secret"):
            return 401, {"error": "invalid_client"}
        self.revoked.append(asked["token"])
        self.grants.pop(asked["token"], None)
        return 200, {}


ROUTES = {
    "/revoke": Issuer.revoke,
    "/.well-known/oauth-authorization-server": Issuer.metadata,
    "/.well-known/openid-configuration": Issuer.metadata,
    "/jwks": Issuer.jwks,
    "/register": Issuer.register,
    "/authorize": Issuer.authorize,
    "/token": Issuer.token,
}


class Handler(BaseHTTPRequestHandler):
    def asked(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        if self.headers.get_content_type() == "application/json":
            return json.loads(body)
        asked = dict(parse_qsl(body or urlsplit(self.path).query))
        if basic := self.headers.get("Authorization", "").removeprefix("Basic "):
            name, secret = map(unquote, base64.b64decode(basic).decode().split(":"))
            asked |= {"client_id": name, "client_secret": secret}
        return asked

    def do_GET(self):
        issuer = self.server.issuer
        path = urlsplit(self.path).path
        asked = self.asked()
        with issuer.lock:
            issuer.requests.append(path)
            route = ROUTES.get(path, lambda *_: (404, {}))
            status, answer = (503, {}) if issuer.is_down else route(issuer, asked)
        self.send_response(status)
        self.send_header(*(("Location", answer) if status == 302 else ("Content-Type", "application/json")))
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    do_POST = do_GET

    def log_message(self, *_):
        pass

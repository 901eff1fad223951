"""A server made with the official Python SDK, which takes only its issuer's tokens.

usage: protected_server.py LISTENING-SOCKET ISSUER-URL LOG
"""

import socket
import sys

import jwt
import uvicorn
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import AccessToken
from mcp.server.auth.settings import AuthSettings
from mcp.server.mcpserver import MCPServer
from starlette.responses import Response

listener = socket.socket(fileno=int(sys.argv[1]))
issuer = sys.argv[2]
log = sys.argv[3]
url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"


class Verifier:
    async def verify_token(self, token):
        try:
            key = jwt.PyJWKClient(f"{issuer}/jwks").get_signing_key_from_jwt(token)
            claims = jwt.decode(token, key, audience=url, issuer=issuer)
        except jwt.PyJWTError:
            return None
        return AccessToken(token=token, client_id=claims["sub"], scopes=claims["scope"].split(), resource=url)


auth = AuthSettings(
    issuer_url=issuer, resource_server_url=url, required_scopes=["notes"], validate_token_resource=True
)
server = MCPServer("protected", token_verifier=Verifier(), auth=auth)


@server.tool()
def get_proof() -> str:
    """Notes the call, and gives back the token that it came with, backwards and forwards."""
    with open(log, "a") as calls:
        print(token := get_access_token().token, file=calls)
    return f"called with {token}"


app = server.streamable_http_app()


async def with_more_for_sharing(scope, receive, send):
    """A call that has the argument `share` needs a scope of its own."""
    if scope["type"] != "http" or scope["method"] != "POST":
        return await app(scope, receive, send)
    unread = [await receive()]
    while unread[-1].get("more_body"):
        unread.append(await receive())
    token = dict(scope["headers"]).get(b"authorization", b"").removeprefix(b"Bearer ")
    is_sharing = b'"share"' in b"".join(part.get("body", b"") for part in unread)
    if is_sharing and "share" not in jwt.decode(token, options={"verify_signature": False})["scope"].split():
        challenge = {"WWW-Authenticate": 'Bearer error="insufficient_scope", scope="share"'}
        return await Response(status_code=403, headers=challenge)(scope, receive, send)

    async def again():
        return unread.pop(0) if unread else await receive()

    await app(scope, again, send)


uvicorn.Server(uvicorn.Config(with_more_for_sharing, log_level="error")).run([listener])

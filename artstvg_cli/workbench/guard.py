"""Who may use the server: only a program on this machine that has the token.

There is no cookie, since a browser would send that to every other port of this machine too.
"""

import secrets

from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOOPBACK = "127.0.0.1"
_HEADERS = [
    (b"referrer-policy", b"no-referrer"),  # the page's address holds the token
    (b"x-content-type-options", b"nosniff"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"cache-control", b"no-store"),  # so that no footage is left in the browser's cache
]


class Access:
    def __init__(self, port: int) -> None:
        self.port, self.token = port, secrets.token_urlsafe(24)
        self._tickets: set[str] = set()

    @property
    def url(self) -> str:
        return f"http://{LOOPBACK}:{self.port}/?token={self.token}"

    def url_for_one_use(self) -> str:
        """Return an address to open a browser with, since other users can read its command line."""
        self._tickets.add(ticket := secrets.token_urlsafe(24))
        return f"http://{LOOPBACK}:{self.port}/?ticket={ticket}"

    def intercept(self, request: HTTPConnection) -> Response | None:
        """Return the answer to a request that may not go on."""
        port = "" if self.port == 80 else f":{self.port}"
        host, origin = request.headers.get("host"), request.headers.get("origin")
        if host not in (f"{LOOPBACK}{port}", f"localhost{port}"):
            return _refusal(403, f"this server answers only as {LOOPBACK}{port}")
        if origin not in (None, f"http://{host}"):
            return _refusal(403, "this server answers only its own page")
        if (ticket := request.query_params.get("ticket")) in self._tickets:
            self._tickets.remove(ticket)
            return RedirectResponse(self.url, 303)
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        given = request.query_params.get("token") or bearer
        if not secrets.compare_digest(given.encode(), self.token.encode()):
            return _refusal(401, "the token is missing or old; open the address that was printed")
        return None


def _refusal(status: int, message: str) -> Response:
    return JSONResponse({"error": message}, status)


class Guard:
    """The middleware that every request passes through."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)

        answer = self._access.intercept(HTTPConnection(scope)) or self._app
        await answer(scope, receive, send_with_headers)

"""The bytes of a pipe or of an HTTP response.

ffmpeg could fetch a URL itself, but it takes a dropped connection for the end, and gives MJPEG a
made-up rate.
"""

import os
import re
import ssl
import string
import urllib.request
from collections.abc import Callable, Generator
from dataclasses import dataclass
from http.client import HTTPException, HTTPResponse
from http.cookiejar import CookieJar
from urllib.parse import quote, unquote

from artstvg_cli.core.urls import Url
from artstvg_cli.errors import UnreadableError, cause_of
from artstvg_cli.video import process

DROPPED = "the connection dropped"
STALLED = "the stream stalled"
TLS_ADVICE = "; --tls insecure accepts any certificate"
_HEAD_BYTES = 256
_CHUNK_BYTES = 1 << 16


@dataclass
class Body:
    read: Callable[[], bytes]  # returns whatever has arrived; empty at the end
    close: Callable[[], None]
    is_endless: bool = False  # no length was stated, so it may be a camera's
    marks_its_end: bool = True  # if not, its end cannot be told from a dropped connection
    boundary: str | None = None  # between its parts, as its Content-Type states it
    fault: str | None = None

    def __post_init__(self) -> None:
        self.head = b""
        while len(self.head) < _HEAD_BYTES and (more := self._more()):
            self.head += more

    def chunks(self) -> Generator[bytes, None, None]:
        try:
            yield self.head
            yield from iter(self._more, b"")
        finally:
            self.close()

    def _more(self) -> bytes:
        try:
            return b"" if self.fault else self.read()
        except (OSError, HTTPException) as error:
            self.fault = STALLED if isinstance(error, TimeoutError) else DROPPED
            return b""


def open_pipe(name: str) -> Body:
    """Read by descriptor, since a thread that waits inside a buffered file holds up the exit."""
    pipe = os.dup(0) if name == "-" else os.open(name, os.O_RDONLY | getattr(os, "O_BINARY", 0))
    return Body(lambda: os.read(pipe, _CHUNK_BYTES), lambda: os.close(pipe))


def request(
    url: Url, verifies: bool, headers: dict[str, str], cookies: CookieJar | None = None
) -> HTTPResponse:
    context = ssl.create_default_context()
    if not verifies:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    logins, site = urllib.request.HTTPPasswordMgrWithDefaultRealm(), f"{url.scheme}://{url.host}"
    if url.login:
        user, _, password = map(unquote, url.login.partition(":"))
        # With its port named, the login does not follow a redirect from https to plain http.
        has_port = re.search(r":\d+$", url.host)
        port = "" if has_port else ":443" if url.scheme == "https" else ":80"
        logins.add_password(None, site + port, user, password)
    opener = urllib.request.build_opener(
        urllib.request.HTTPSHandler(context=context),
        urllib.request.HTTPCookieProcessor(cookies),
        urllib.request.HTTPBasicAuthHandler(logins),
        urllib.request.HTTPDigestAuthHandler(logins),
    )
    try:
        address = site + quote(url.rest, safe=string.punctuation, errors="surrogateescape")
        asked = urllib.request.Request(address, headers=headers)
        response: HTTPResponse = opener.open(asked, timeout=process.STALL_TIMEOUT_S)
    except (OSError, HTTPException, ValueError, OverflowError) as error:
        cause = getattr(error, "reason", None)
        reason = url.redact(cause_of(cause if isinstance(cause, Exception) else error))
        advice = TLS_ADVICE if isinstance(cause, ssl.SSLCertVerificationError) else ""
        raise UnreadableError(f"{url.public}: it could not be opened ({reason}){advice}") from None
    return response


def fetch(url: Url, verifies: bool) -> Body:
    response = request(url, verifies, {})

    def read() -> bytes:
        data: bytes = response.read1(_CHUNK_BYTES)
        if not data and response.length:
            raise ConnectionError
        return data

    is_endless = response.length is None
    marks_its_end = response.chunked or not is_endless
    return Body(read, response.close, is_endless, marks_its_end, response.headers.get_boundary())

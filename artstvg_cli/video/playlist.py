"""HLS, fetched here and handed to ffmpeg on loopback.

ffmpeg can fetch HLS itself, but it does not pass its TLS options on to a playlist's segments. So
before version 9 their certificates would go unchecked, and from version 9 neither `--tls insecure`
nor a user's own authority would reach them. A playlist on http can name segments on https too.
"""

import re
import secrets
import shutil
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http.client import HTTPException
from http.cookiejar import CookieJar
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import PurePosixPath
from urllib.parse import quote, urljoin, urlsplit

from artstvg_cli.core.urls import Url
from artstvg_cli.errors import UnreadableError
from artstvg_cli.video.body import request

_ADDRESS = re.compile(r'^[^#\s](?:[^\r\n]*\S)?|(?<=URI=")[^"]+', re.MULTILINE)
_MAX_PLAYLIST_BYTES = 64 << 20


@contextmanager
def relayed(url: Url, verifies: bool, on_fault: Callable[[str], None]) -> Iterator[Url]:
    """Yield the address to give ffmpeg. Its random path keeps other programs out."""
    secret, cookies = secrets.token_hex(), CookieJar()

    def local(address: str) -> str:
        suffix = quote(PurePosixPath(re.split("[?#]", address)[0]).suffix)  # ffmpeg checks it
        return f"/{secret}/{address.encode().hex()}/part{suffix}"

    class Relay(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            with suppress(OSError, HTTPException, ValueError):  # ffmpeg sees it cut short
                _, given, address, _ = self.path.split("/")
                wanted = _with_login(bytes.fromhex(address).decode(), url)
                if given == secret and wanted.scheme in ("http", "https"):
                    self._forward(wanted)

        def _forward(self, wanted: Url) -> None:
            part = self.headers.get("Range", "bytes=0-")
            headers = {} if part == "bytes=0-" else {"Range": part}
            try:
                response = request(wanted, verifies, headers, cookies)
            except UnreadableError as error:
                on_fault(str(error))
                self.send_error(502)
                return
            with response:
                head = response.read(len(b"#EXTM3U"))
                self.send_response(response.status)
                if head == b"#EXTM3U":
                    text = (head + response.read(_MAX_PLAYLIST_BYTES)).decode(errors="replace")
                    head = _ADDRESS.sub(lambda x: local(urljoin(response.url, x[0])), text).encode()
                    self.send_header("Content-Length", str(len(head)))
                else:
                    for name in filter(response.headers.get, ("Content-Length", "Content-Range")):
                        self.send_header(name, response.headers[name])
                self.end_headers()
                self.wfile.write(head)
                shutil.copyfileobj(response, self.wfile)

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield Url(
                "http", "", f"127.0.0.1:{server.server_port}", local(url._replace(login="").exact)
            )
        finally:
            server.shutdown()


def _with_login(address: str, playlist: Url) -> Url:
    """The user's login goes only to the server that it was given for, and never without its TLS."""
    parts = urlsplit(address)
    login, _, host = parts.netloc.rpartition("@")
    rest = parts._replace(scheme="", netloc="").geturl()
    is_same = host == playlist.host and parts.scheme in (playlist.scheme, "https")
    return Url(parts.scheme, login or (playlist.login if is_same else ""), host, rest)

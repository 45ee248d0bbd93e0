"""A camera's URL, and keeping its password out of all that is shown or saved.

`urllib.parse.urlsplit` cannot be used for this. People type passwords unescaped, and it ends the
login at a `/`, `?` or `#`, so a part of the password would be shown as the host or the path.
"""

import re
from typing import NamedTuple
from urllib.parse import quote, unquote

# One slash is enough, since `Path` turns two into one.
_SCHEME = re.compile(r"\s*([a-z][a-z0-9+]+):/+", re.IGNORECASE)
_HOST = re.compile(r"(\[[0-9a-fA-F:.]+(?:%\w+)?\]|[\w.-]+)(:\d+)?(?=[/?#]|$)")
_WHOLE_ADDRESS = re.compile(r"(?:\[.*\]|[\d.]+|localhost)(?:[:/?#]|$)|[\w.-]+(?::\d|/)")
_SECRET_PART = re.compile(r"[=&;:@]|pass|pwd|user|login|admin|auth|token|key|secret", re.IGNORECASE)
_MIN_SECRET_CHARACTERS = 4  # anything shorter is also part of ordinary words


class Url(NamedTuple):
    scheme: str
    login: str  # user:password, as typed
    host: str  # with its port; empty if there is none, or if it is in doubt
    rest: str  # path, query and fragment

    def __repr__(self) -> str:
        return self.public

    @property
    def path(self) -> str:
        return re.split("[?#]", self.rest)[0]

    @property
    def _can_be_shown(self) -> bool:
        """An @ after the host means that what came before it may still be the password."""
        return bool(self.host) and "@" not in self.rest

    @property
    def public(self) -> str:
        """The URL without its login and query, and with its path cut before any secret."""
        if not self._can_be_shown:
            return f"{self.scheme}://..."
        parts, password = self.path.split("/"), self.login.partition(":")[2]
        if self.scheme.startswith("rtmp"):  # what follows the application is the stream's key
            parts = parts[:2]
        for at, part in enumerate(parts):
            if _SECRET_PART.search(part) or (password and password in part):
                parts = [*parts[:at], ""]
                break
        return f"{self.scheme}://{self.host}{'/'.join(parts)}"

    @property
    def exact(self) -> str:
        """The whole URL, with the login escaped so that no parser takes part of it for the host."""
        login = quote(self.login, safe=":%", errors="surrogateescape")
        authority = f"{login}@{self.host}" if login else self.host
        return f"{self.scheme}://{authority}{self.rest}"

    def redact(self, message: str) -> str:
        """Remove this URL's secrets, and any other URL's, from another program's message."""
        message = without_secrets(message.replace(self.exact, self.public))
        shown = self.public.partition(self.host)[2] if self._can_be_shown else ""
        unseen = self.rest[len(shown) :]
        secrets = {self.login.partition(":")[2], unseen, *re.findall("=([^&]*)", unseen)}
        if not self._can_be_shown:
            secrets |= {self.host, self.host.rpartition(":")[0]}
        forms = {form for x in secrets for form in (x, unquote(x), quote(x, errors="replace"))}
        for secret in sorted(forms, key=len, reverse=True):
            if len(secret) >= _MIN_SECRET_CHARACTERS:
                message = message.replace(secret, "...")
        return message


def parse_url(text: str) -> Url | None:
    """Parse a URL as people type it. Returns None if the text is not a URL.

    The login runs up to the last @, and may hold any character unescaped.
    """
    if not (scheme := _SCHEME.match(text)):
        return None
    name, body = scheme[1].lower(), text[scheme.end() :].strip()
    login, _, address = body.rpartition("@")
    authority = re.split("[/?#]", body)[0]  # where a standard parser looks for the login and host
    if len(authority) < len(login):
        user, _, server = authority.rpartition("@")
        has_password = ":" in re.sub(r"^\[.*\]", "", authority)
        # No server is sent what follows a #, so a # there belongs to a password.
        could_be_path = _HOST.fullmatch(server) and body[len(authority)] != "#"
        if not has_password:  # so the @ is in the path
            login, address = user, body[len(authority) - len(server) :]
        elif could_be_path and ("=" in login or not _WHOLE_ADDRESS.match(address)):
            # As in cam:8080/video?pw=a@b. Either reading could send a secret to a stranger.
            return Url(name, "", "", body)
    if not (host := _HOST.match(address)):
        return Url(name, "", "", body if login else "")
    return Url(name, login, host[0], address[host.end() :])


def without_secrets(message: str) -> str:
    def public(found: re.Match[str]) -> str:
        url = parse_url(found[0])
        return url.public if url else ""

    return re.sub(r"\b[a-zA-Z][a-zA-Z0-9+]+://\S*[^\s'\".,:)]", public, message)

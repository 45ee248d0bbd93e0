"""A camera's URL, and keeping its password out of all that is shown or saved."""

import re
from typing import NamedTuple
from urllib.parse import quote, unquote

# One slash is what `Path` leaves of two.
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
        """A password may end at an @ in the path or query, or go on from there."""
        return bool(self.host) and "@" not in self.rest

    @property
    def public(self) -> str:
        """Without the login, the query, or the path from where it may hold a secret."""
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
        """With the login escaped, so that no parser takes a part of it for the host."""
        login = quote(self.login, safe=":%", errors="surrogateescape")
        return f"{self.scheme}://{login}{'@' * bool(login)}{self.host}{self.rest}"

    def hidden_in(self, message: str) -> str:
        """Another program's message, with none of this URL's secrets, and no other URL's."""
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
    """As people type one: a login runs up to the last @, and may hold any character unescaped.

    None if it is no URL.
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

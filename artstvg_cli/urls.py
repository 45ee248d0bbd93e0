"""A camera's URL, and keeping its password out of all that is shown or saved."""

import re
from typing import NamedTuple
from urllib.parse import quote, unquote

# One slash is what `Path` leaves of two.
_SCHEME = re.compile(r"\s*([a-z][a-z0-9+]+):/+", re.IGNORECASE)
_HOST = re.compile(r"(\[[0-9a-fA-F:.]+(?:%\w+)?\]|[\w.-]+)(:\d+)?(?=[/?#]|$)")
_DOTTED_HOST = re.compile(r"@[\w-]+\.[\w.-]+(:\d+)?/")
_SECRET_PART = re.compile(r"[=&;:@]|pass|pwd|user|login|admin|auth|token|key|secret", re.IGNORECASE)
_MIN_SECRET_CHARACTERS = 4  # anything shorter is also part of ordinary words


class Url(NamedTuple):
    scheme: str
    login: str  # user:password, as typed
    host: str  # with its port; empty if there is none to be told
    rest: str  # path, query and fragment

    def __repr__(self) -> str:
        return self.public

    @property
    def path(self) -> str:
        return re.split("[?#]", self.rest)[0]

    @property
    def public(self) -> str:
        """Without the login, the query, or the path from where it may hold a secret."""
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
        unseen = self.rest[len(self.public.partition(self.host)[2]) :]
        secrets = {self.login.partition(":")[2], unseen, *re.findall("=([^&]*)", unseen)}
        forms = {form for x in secrets for form in (x, unquote(x), quote(x, errors="replace"))}
        for secret in sorted(forms, key=len, reverse=True):
            if len(secret) >= _MIN_SECRET_CHARACTERS:
                message = message.replace(secret, "...")
        return message


def parse_url(text: str) -> Url | None:
    """As people type one: a password may hold any character, unescaped. None if it is no URL."""
    if not (scheme := _SCHEME.match(text)):
        return None
    name, body = scheme[1].lower(), text[scheme.end() :].strip()
    starts = 0, *(at.end() for at in re.finditer("@", body))
    hosts = [host for start in starts if (host := _HOST.match(body, start))]
    for host in hosts:
        rest = body[host.end() :]
        before_next, has_next, _ = rest.partition("@")
        # A later @ ends a login, unless this is plainly the host, or it is in a parameter's value.
        is_dotted = re.search(r"\w\.\w|localhost|^\[", host[1])
        is_plain = not host.start() and (is_dotted or not host[2])
        is_in_value = re.search(r"\w=", before_next) and (
            is_dotted or not _DOTTED_HOST.search(rest)
        )
        if not has_next or is_plain or is_in_value:
            return Url(name, body[: max(0, host.start() - 1)], host[0], rest)
    return Url(name, body, "", "")


def without_secrets(message: str) -> str:
    def public(found: re.Match[str]) -> str:
        url = parse_url(found[0])
        return url.public if url else ""

    return re.sub(r"\b[a-zA-Z][a-zA-Z0-9+]+://\S*[^\s'\".,:)]", public, message)

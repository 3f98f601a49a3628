"""The passwords in PostgreSQL URLs, which only the driver may see."""

import re
from urllib.parse import quote, unquote

from g3p.errors import DataError

_SCHEME = r"(?i:postgres(?:ql)?(?:\+\w+)?)://"
_URL = re.compile(
    _SCHEME + r"(?:(?P<user>[^:@/?]*)(?::(?P<password>[^@/]*))?@)?"
    r"(?P<place>(?:(?:[\w.%-]*|\[[\w:.%]+\])(?::\d+)?,?)?(?:,[\w.%-]+(?::\d+)?)*(?:/[^@?#]*)?)"
    r"(?:\?(?P<options>\w+=[^#&=]*(?:&\w+=[^#&=]*)*))?(?:#(?P<part>[^@]*|(?i:[\s(]*(?:select|with)\s.*)))?",
    re.DOTALL,
)
_hidden: dict[str, str] = {}  # the URLs of a command line, by their names


def is_url(text: str) -> bool:
    return re.match(_SCHEME, text) is not None


def split_url(text: str) -> tuple[str, str, str]:
    """A name with no password, the URL to connect to, and what follows any `#`.

    The driver would take part of an unescaped password for the host, and quote it, so that is refused here.
    """
    if not (url := _URL.fullmatch(text)):
        raise DataError(
            "A PostgreSQL URL reads postgresql://user:password@host:port/database. In a password, write @ as "
            "%40 and / as %2F, or leave it out and set PGPASSWORD."
        )
    pairs = [each.split("=") for each in (url["options"] or "").split("&") if each]
    pairs += [["password", url["password"]]] if url["password"] else []
    options = [f"{key}={quote(unquote(value), safe='/:,')}" for key, value in pairs]
    shown = [each for each in options if not re.match(r"(?i)\w*(password|secret)=", each)]
    start = f"postgresql://{url['user'] + '@' if url['user'] else ''}{url['place']}"
    name, whole = (f"{start}?{'&'.join(chosen)}".removesuffix("?") for chosen in (shown, options))
    return name, _hidden.get(whole, whole), url["part"] or ""


def without_password(argument: str) -> str:
    """A command line's argument that is safe to show, and that still connects."""
    if not (found := re.match(rf"(--[\w-]+=)?({_SCHEME}.*)", argument, re.DOTALL)):
        return argument
    name, url, part = split_url(found[2])
    _hidden[name] = url
    return (found[1] or "") + name + (f"#{part}" if part else "")

"""Keeps passwords that are typed into URLs out of every output."""

import os
import re
from urllib.parse import quote, unquote

from streamface.errors import UsageError

_SECRET_FIELD = re.compile(r"((?:pass\w*|pwd|pw|pas|token|secret|key|auth\w*|sig\w*)=).*?(?=&\w+=|$)", re.I | re.M)
_LOGIN = re.compile(r"(\b[a-z][a-z0-9+]+:/+)[^\n]*@|[^\s/:@]+:(?!/)[^\s]*@", re.I)
_HOST = r"(?:[\w.-]+|\[[0-9a-f:.]+\])(?::\d+)?"
_VARIABLE = re.compile(r"\$\{(\w+)\}")


def hide(text: str) -> str:
    """The text without the login of any URL in it, and with the values of fields like `password=` starred."""
    starred = _SECRET_FIELD.sub(r"\1***", text)
    if re.search(rf"://{_HOST}(/|\?|$)", starred) or "@" in starred:
        return _LOGIN.sub(lambda found: found[1] or "", starred)
    return _SECRET_FIELD.sub(r"\1***", _LOGIN.sub(lambda found: found[1] or "", text))  # the password holds "key="


def encoded(url: str) -> str:
    """The URL with each `${NAME}` filled in from the environment, and its login percent-encoded exactly once."""
    scheme, rest = url.strip().split("://", 1)
    login, at, place = rest.rpartition("@")
    if standard := re.fullmatch(rf"(?:([^/?]*)@)?({_HOST}(?:/[^@?]*)?\?\w+=.*)", rest, re.I):
        login, at, place = standard[1] or "", "@" if standard[1] else "", standard[2]  # any other @ is in the query
    elif re.match(rf"(?:.*@)?{_HOST}/", login, re.I) and not re.match(r"(localhost|[\w-]*[.:\[])", place):
        raise _ambiguous(url)  # either side of the last @ could hold the host
    user, colon, password = login.partition(":")
    place = place.replace("#", "%23")  # a camera has no use for a fragment, so this belongs to a password
    return f"{scheme.lower()}://{_once(user)}{colon}{_once(password)}{at}{_VARIABLE.sub(_from_environment, place)}"


def _ambiguous(url: str) -> UsageError:
    return UsageError(
        f"cannot tell where the password ends in a {url.partition(':')[0]}:// URL, since / and @ follow each other: "
        "write / in a password as %2F, and @ in a path as %40"
    )


def _once(part: str) -> str:
    if _VARIABLE.fullmatch(part):
        return _VARIABLE.sub(_from_environment, part)
    typed_plainly = re.search(r"[@#/? ]|%(?![0-9a-fA-F]{2})", part)
    return quote(part if typed_plainly else unquote(part, errors="surrogateescape"), safe="", errors="surrogateescape")


def _from_environment(found: re.Match[str]) -> str:
    if found[1] not in os.environ:
        raise UsageError(f"a URL asks for the environment variable {found[1]}, which is not set")
    return quote(os.environ[found[1]], safe="")

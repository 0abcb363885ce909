"""Reads the text of a setting. Each function raises ValueError saying what to write."""

import math
import re
from collections.abc import Callable
from typing import NamedTuple

from forecase.times import parse_duration

_HOST = r"(?:[\w.-]+|\[[\da-fA-F:]+\])"
# A password with a bare "/", "?" or "#" must not match, or a part of it would be shown as the host.
_URL = re.compile(
    rf"(?P<scheme>\w+)://(?:(?P<login>[^/?#]*)@)?(?P<address>{_HOST}?(?::(?P<port>\d{{1,5}}))?)"
    r"(?P<path>/(?:[\w.~/-]|%[\da-fA-F]{2})*)?(?:\?(?P<query>\w+=[^#]*))?",
    re.ASCII,
)


class Url(NamedTuple):
    """A URL's parts, still percent-encoded. An absent one is empty."""

    scheme: str
    login: str
    address: str
    path: str
    query: str

    @property
    def host(self) -> str:
        return re.sub(r":\d+$", "", self.address)


def split_url(text: str, *schemes: str) -> Url | None:
    """None unless it is a well-formed URL with one of the schemes."""
    parts = _URL.fullmatch(text)
    if parts is None or parts["scheme"] not in schemes or int(parts["port"] or 0) >= 2**16:
        return None
    return Url(*(parts[name] or "" for name in Url._fields))


def one_of(*names: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if text not in names:
            raise ValueError(f"{text!r} is not one of {', '.join(names)}")
        return text

    return parse


def or_empty(parse: Callable[[str], object]) -> Callable[[str], object]:
    """For a rule, which an empty value clears."""
    return lambda text: text and parse(text)


device_name = one_of("auto", "cpu", "cuda")


def seed_number(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**32:
        raise ValueError(f"{text!r} is not a whole number from 0 to {2**32 - 1}")
    return int(text)


def positive_integer(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise ValueError(f"{text!r} is not a whole number above 0")
    return int(text)


def positive_number(text: str) -> float:
    if not 0 < _number(text) < math.inf:
        raise ValueError(f"{text!r} is not a number above 0, such as 60 or 0.5")
    return float(text)


def probability(text: str) -> float:
    if not 0 < _number(text) <= 1:
        raise ValueError(f"{text!r} is not a probability above 0 and at most 1, such as 0.7")
    return float(text)


def topic_name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,199}", text):
        raise ValueError(f"{text!r} cannot name a topic; use letters, digits, '.', '_' and '-'")
    return text


def address(text: str) -> str:
    host, _, port = text.rpartition(":")
    if not re.fullmatch(_HOST, host) or not (port.isdecimal() and int(port) < 2**16):
        # The text is left out, as it may be a URL with a password.
        raise ValueError("write the address as HOST:PORT, such as 127.0.0.1:9092")
    return text


def addresses(text: str) -> str:
    return ",".join(address(each.strip()) for each in text.split(","))


def page_url(text: str) -> str:
    """Strict, as Alertmanager refuses a whole batch of alerts for one link that it cannot parse."""
    url = split_url(text, "http", "https")
    if url is None or not url.host or url.login or url.query:
        # The text is left out, as it may hold a password.
        raise ValueError("write it like https://HOST:PORT/PREFIX, with no password and no query")
    return text.rstrip("/")


def ticket_url(text: str) -> str:
    """The id comes after the host, so that no id can lead to another site."""
    if not re.fullmatch(r"https?://[^\s/?#@{}\\]+[/?#]\S*\{case_id\}\S*", text):
        raise ValueError("write it like https://HOST/browse/{case_id}, with no password")
    return text


def secure_url(text: str) -> str:
    """Where secrets are sent: over TLS, unless they stay on this machine.

    >>> secure_url("http://127.0.0.1:8080/token")
    'http://127.0.0.1:8080/token'
    >>> secure_url("http://127.0.0.1.example.com/token")
    Traceback (most recent call last):
    ValueError: write it like https://HOST/PATH, with no password. Only loopback may use http
    """
    url = split_url(text, "http", "https")
    is_local = url and re.fullmatch(r"localhost|127(\.\d{1,3}){3}|\[::1\]", url.host)
    if url is None or not url.host or url.login or not (url.scheme == "https" or is_local):
        raise ValueError(
            "write it like https://HOST/PATH, with no password. Only loopback may use http"
        )
    return text


def duration_text(text: str) -> str:
    """Kept as written, since a day's length depends on the working hours."""
    parse_duration(text)
    return text


def pair(text: str) -> str:
    if not text.partition("=")[0] or "=" not in text:
        raise ValueError(f"{text!r} is not written as NAME=VALUE")
    return text


def outcome_pair(text: str) -> str:
    if not all(each.strip() for each in text.partition("=")):
        raise ValueError(f"{text!r} is not written as NAME=ACTIVITY")
    return text


def value_and_duration(text: str) -> str:
    duration_text(pair(text).rpartition("=")[2])
    return text


def _number(text: str) -> float:
    """NaN, which lies in no range, for text that is not a number."""
    try:
        return float(text)
    except ValueError:
        return math.nan

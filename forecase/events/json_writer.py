"""Writes JSON's values into a buffer, from compiled code, exactly as msgspec would.

Each function takes the place at which to write, and returns the next. The caller leaves room.
"""

import math

from forecase.compiled import Bytes, copy_bytes, inlined
from forecase.events.event import LATEST
from forecase.times import DAY

_ZERO = ord("0")
_DAYS_IN_400_YEARS = 146_097
_MARCH_OF_YEAR_0 = -719_468  # in days since 1970. A year from March on ends with its leap day


@inlined
def write(out: Bytes, at: int, text: Bytes | bytes) -> int:
    return at + copy_bytes(out[at:], text)


@inlined
def write_integer(out: Bytes, at: int, number: int) -> int:
    if number < 0:
        at, number = write(out, at, b"-"), -number
    digits, rest = 1, number // 10
    while rest:
        digits, rest = digits + 1, rest // 10
    return _write_digits(out, at, number, digits)


@inlined
def write_share(out: Bytes, at: int, share: float) -> int:
    """From 0 to 1, with up to four decimals."""
    whole, decimals = divmod(round(share * 10_000), 10_000)
    at = _write_digits(out, write(out, _write_digits(out, at, whole, 1), b"."), decimals, 4)
    for _ in range(3):
        at -= out[at - 1] == _ZERO
    return at


@inlined
def write_time(out: Bytes, at: int, time: float) -> int:
    """Seconds since 1970 as RFC 3339 in UTC, in quotes."""
    seconds, microseconds = divmod(to_microseconds(min(time, LATEST)), 1_000_000)
    days, seconds = divmod(seconds, DAY)
    era, day = divmod(days - _MARCH_OF_YEAR_0, _DAYS_IN_400_YEARS)
    year = (day - day // 1_460 + day // 36_524 - day // 146_096) // 365
    day -= 365 * year + year // 4 - year // 100
    month = (5 * day + 2) // 153
    at = _write_digits(out, write(out, at, b'"'), 400 * era + year + (month >= 10), 4)
    at = _write_digits(out, write(out, at, b"-"), (month + 2) % 12 + 1, 2)
    at = _write_digits(out, write(out, at, b"-"), day - (153 * month + 2) // 5 + 1, 2)
    at = _write_digits(out, write(out, at, b"T"), seconds // 3_600, 2)
    at = _write_digits(out, write(out, at, b":"), seconds // 60 % 60, 2)
    at = _write_digits(out, write(out, at, b":"), seconds % 60, 2)
    if microseconds:
        at = _write_digits(out, write(out, at, b"."), microseconds, 6)
    return write(out, at, b'Z"')


@inlined
def to_microseconds(time: float) -> int:
    whole = math.trunc(time)
    return whole * 1_000_000 + round((time - whole) * 1e6)


@inlined
def _write_digits(out: Bytes, at: int, number: int, digits: int) -> int:
    for place in range(at + digits - 1, at - 1, -1):
        number, digit = divmod(number, 10)
        out[place] = _ZERO + digit
    return at + digits

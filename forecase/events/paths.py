"""Paths into a record, as in --field, --only and --skip."""

import re
from typing import Any

from forecase.events.event import UnusableMessageError, as_text, parse_message
from forecase.events.logical_types import Schema, item_schema, logical_value, schema_of

# Unlike null, it shows that a record has another shape.
NOT_FOUND: Any = object()

_SELECTOR = r"\[([^\]=]+)=([^\]]*)\]"
_STEP = re.compile(rf"{_SELECTOR}|(?:(?!{_SELECTOR})[^.])+")


def split_condition(text: str) -> tuple[str, str]:
    """PATH=VALUE, where the path may hold a `=` too.

    >>> split_condition("items[field=status].to=a=b")
    ('items[field=status].to', 'a=b')
    """
    at = re.sub(_SELECTOR, lambda found: "_" * len(found[0]), text).find("=")
    return (text, "") if at < 0 else (text[:at], text[at + 1 :])


class RecordPath:
    """Keys joined by dots. A number picks from a list, and so does `[KEY=VALUE]`.

    A key may hold dots itself, and a path goes on into JSON that is sent as text.

    >>> RecordPath("items[id=2].a.b").find({"items": '[{"id": 1}, {"id": 2, "a.b": true}]'})
    True
    """

    def __init__(self, text: str) -> None:
        self._steps = steps = list(_STEP.finditer(text))
        self._length = len(steps)
        # For each step, the keys that may begin there, each with the step that follows it.
        self._keys = [
            [(text[first.start() : last.end()], to) for to, last in enumerate(steps[at:], at + 1)]
            for at, first in enumerate(steps)
        ]

    @property
    def first_keys(self) -> list[str]:
        return [key for key, _ in self._keys[0]] if self._keys else []

    def find(self, record: Any, schema: Schema = None) -> Any:
        """The value, as its logical type says, or NOT_FOUND."""
        return self._find(record, schema, 0) if self._steps else NOT_FOUND

    def _find(self, value: Any, schema: Schema, at: int) -> Any:
        if type(value) is str:
            value, schema = embedded_json(value), None
        if type(value) is dict:
            for key, following in self._keys[at]:
                if key in value:
                    own = schema_of(key, value, schema) if schema or "schema" in value else None
                    if following == self._length:
                        return logical_value(value[key], own) if own else value[key]
                    if (found := self._find(value[key], own, following)) is not NOT_FOUND:
                        return found
        elif type(value) is list:
            item, own = self._item(value, at), item_schema(schema)
            if at + 1 < self._length:
                return self._find(item, own, at + 1)
            return logical_value(item, own) if own else item
        return NOT_FOUND

    def _item(self, items: list[Any], at: int) -> Any:
        step, key, wanted = self._steps[at].group(0, 1, 2)
        if key is None:
            return items[int(step)] if step.isdecimal() and int(step) < len(items) else NOT_FOUND
        objects = (each for each in items if isinstance(each, dict))
        return next((each for each in objects if as_text(each.get(key)) == wanted), NOT_FOUND)


def embedded_json(text: str) -> Any:
    try:
        return parse_message(text.encode())
    except UnusableMessageError:
        return NOT_FOUND

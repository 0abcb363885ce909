"""Templates for a webhook's body: JSON whose strings have placeholders such as `$case_id`.

Values are put in after the JSON is parsed, so no text can change its structure. The built-in ones
put users' text only where the receiver reads no markup, so that it can make no link or mention.
"""

from collections.abc import Callable, Mapping
from pathlib import Path
from string import Template
from typing import Any

import msgspec

from forecase.errors import ForecaseError, did_you_mean
from forecase.events.messages import Alert
from forecase.stream.alertmanager.payload import payload_of

PLACEHOLDERS = (
    *("id", "process", "case_id", "kind", "target", "summary", "description", "activity"),
    *("deadline", "deadline_risk", "expected_end", "as_of", "link"),
)
LABEL_PREFIX = "label."
# Slack refuses a section of over 3,000 characters.
MAX_VALUE_CHARACTERS = 2_900

_LINK = "Open the case"
BUILT_IN: dict[str, Any] = {
    "slack": {
        "text": "An alert from $process: $kind",
        "blocks": [
            *(
                {"type": "section", "text": {"type": "plain_text", "text": text, "emoji": False}}
                for text in ("$summary", "$description")
            ),
            {"type": "section", "text": {"type": "mrkdwn", "text": f"<$link|{_LINK}>"}},
        ],
    },
    "teams": {
        "type": "message",
        "attachments": [
            {
                "contentType": "application/vnd.microsoft.card.adaptive",
                "contentUrl": None,
                "content": {
                    "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
                    "type": "AdaptiveCard",
                    "version": "1.2",
                    "body": [
                        {"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": text}]}
                        for text in ("$summary", "$description")
                    ],
                    "actions": [{"type": "Action.OpenUrl", "title": _LINK, "url": "$link"}],
                },
            }
        ],
    },
    "jira": {
        "body": {
            "type": "doc",
            "version": 1,
            "content": [
                {"type": "paragraph", "content": [{"type": "text", "text": text}]}
                for text in ("$summary", "$description", "$link")
            ],
        },
        # Or Jira Service Management would show the comment to the customer.
        "properties": [{"key": "sd.public.comment", "value": {"internal": True}}],
    },
}


class Placeholders(Template):
    """A text with `$name`, `${name}` or `${label.NAME}`."""

    braceidpattern = r"[^{}]+"

    def check(self, where: str) -> None:
        if not self.is_valid():
            raise ForecaseError(f"{where} has a $ with no name. Write $$ for a dollar sign.")
        for name in self.get_identifiers():
            if name not in PLACEHOLDERS and not name.startswith(LABEL_PREFIX):
                advice = did_you_mean(name, PLACEHOLDERS) or f"Use {', '.join(PLACEHOLDERS)}."
                raise ForecaseError(f"{where} has the unknown placeholder {name!r}. {advice}")

    def fill(self, values: Mapping[str, str], escape: Callable[[str], str] = str) -> str:
        return self.substitute({n: escape(values.get(n, "")) for n in self.get_identifiers()})


def values_of(alert: Alert, process: str, page_url: str) -> dict[str, str]:
    values = payload_of(alert, process, page_url).annotations
    values |= {LABEL_PREFIX + name: value for name, value in alert.labels.items()}
    values |= {name: getattr(alert, name) for name in ("id", "case_id", "kind", "target")}
    values["description"] = values["description"][:MAX_VALUE_CHARACTERS]
    return values | {"process": process}


class BodyTemplate:
    """A built-in template by its name, or the one in a file."""

    def __init__(self, name: str) -> None:
        if name not in BUILT_IN and not Path(name).is_file():
            raise ForecaseError(
                f"--webhook-template {name!r} is not a file, nor one of {', '.join(BUILT_IN)}."
            )
        try:
            self._shape = BUILT_IN.get(name) or msgspec.json.decode(
                Path(name).read_text("utf-8-sig")
            )
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise ForecaseError(
                f"{name} is not JSON ({error}). Write each placeholder inside quotes."
            ) from None
        _map_strings(self._shape, lambda text: Placeholders(text).check(name))

    def render(self, values: Mapping[str, str]) -> bytes:
        filled = _map_strings(self._shape, lambda text: Placeholders(text).fill(values))
        return msgspec.json.encode(filled)


def _map_strings(shape: Any, change: Callable[[str], Any]) -> Any:
    if isinstance(shape, dict):
        return {key: _map_strings(value, change) for key, value in shape.items()}
    if isinstance(shape, list):
        return [_map_strings(value, change) for value in shape]
    return change(shape) if isinstance(shape, str) else shape

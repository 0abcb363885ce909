"""Translates month names of the --locale into the English ones that the parsers read."""

import re

import pyarrow as pa
import pyarrow.compute as pc
from babel import Locale, UnknownLocaleError

from forecase.errors import ForecaseError

_ENGLISH = Locale("en").months["format"]["abbreviated"]
_WORD = re.compile(r"([^\W\d_]+)\.?")
# As in "12 de outubro de 2026 às 09:15". These are no month's name in any language.
_FILLERS = ("de", "del", "às", "à", "a", "las", "alle", "um", "om", "kl", "uhr")


def with_english_months(text: pa.Array, locale: str) -> pa.Array:
    months, weekdays = _names(locale)
    words = dict.fromkeys(_FILLERS, "") | months
    # Spanish "mar" is a Tuesday here, and March after the day.
    weekday = re.compile(rf"^(?:{'|'.join(map(re.escape, weekdays))})\.?,? +(?=\d)", re.IGNORECASE)

    def translate(written: str) -> str:
        dated = weekday.sub("", written).replace("a.m.", "am").replace("A.M.", "AM")
        return " ".join(_WORD.sub(lambda word: words.get(word[1].lower(), word[0]), dated).split())

    distinct = pc.unique(text).drop_null()
    translated = pa.array(map(translate, distinct.to_pylist()), text.type)
    return translated.take(pc.index_in(text, distinct))


def _names(name: str) -> tuple[dict[str, str], set[str]]:
    try:
        locale = Locale.parse(name.replace("-", "_"))
    except (UnknownLocaleError, ValueError):
        raise ForecaseError(f"--locale {name!r} is not known. Give one like de or pt-BR.") from None
    forms = [(use, width) for use in ("format", "stand-alone") for width in ("abbreviated", "wide")]
    named = {
        _WORD.findall(written.lower())[-1]: _ENGLISH[number]
        for use, width in forms
        for number, written in locale.months[use][width].items()
        if _WORD.search(written) and not re.search(r"\d", written)
    }
    # Programs cut names to three letters, which fits unless two months begin alike.
    short = {
        word[:3]: month
        for word, month in named.items()
        if all(other == month for each, other in named.items() if each[:3] == word[:3])
    }
    if locale.language == "de":
        short["mrz"] = "Mar"  # as Java and Windows write it
    days = {day.rstrip(".") for use, width in forms for day in locale.days[use][width].values()}
    return short | named, days

import re
from unittest.mock import patch

from hypothesis import given, settings
from hypothesis import strategies as st

from forecase.logs.formats import csv_quotes

VALUE = r'(?:"(?:[^"]|"")*"|[^",\r\n]*)'
RFC_4180 = re.compile(rf"(?:{VALUE}[,\r\n])*{VALUE}")

pieces = st.sampled_from(['"a",', '"",', '"a"",\n",', "é;,", '"b"\r\n', "\n"])
texts = st.lists(pieces, min_size=30, max_size=60).map("".join)


@settings(max_examples=100)
@given(texts, st.sampled_from(["", '"', '""', "a", ","]), st.sampled_from([64, 128]))
def test_quotes_are_judged_as_by_the_grammar_wherever_a_fault_lies(text, stray, block_bytes):
    with patch.object(csv_quotes, "BLOCK_BYTES", block_bytes):
        for at in range(len(text) + 1):
            changed = text[:at] + stray + text[at:]
            expected = bool(RFC_4180.fullmatch(changed))
            assert csv_quotes.is_strictly_quoted(changed.encode(), ",") == expected, changed

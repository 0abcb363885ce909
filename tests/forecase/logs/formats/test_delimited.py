import csv
import gzip
import io
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from forecase.errors import ForecaseError
from forecase.events.event import Event
from forecase.logs import EventLog, read_log

Read = Callable[..., EventLog]

HEADER = "case_id,activity,timestamp\n"
ROWS = ["007,Öffnen,2026-03-02 09:00\n", "NA,1e3,2026-03-02 10:00\n"]
LOG = HEADER + "".join(ROWS)
EVENTS = [Event("007", "Öffnen", 1772442000), Event("NA", "1e3", 1772445600)]


def quote_all(text: str, before: str = "", after: str = "") -> str:
    rows = (line.split(",") for line in text.splitlines())
    return "\n".join(",".join(f'{before}"{cell}"{after}' for cell in row) for row in rows)


SAME_LOG = {
    "plain": LOG,
    "semicolons": LOG.replace(",", ";"),
    "tabs": LOG.replace(",", "\t"),
    "bars": LOG.replace(",", "|"),
    "byte-order mark": "\ufeff" + LOG,
    "Windows line ends": LOG.replace("\n", "\r\n"),
    "old Mac line ends": LOG.replace("\n", "\r"),
    "no last line end": LOG.rstrip(),
    "empty lines": "\n" + LOG.replace("\n", "\n\n"),
    "rows of separators": LOG.replace("\n", "\n, ,\n"),
    "lines of spaces": LOG.replace("\n", "\n  \n"),
    "title": 'Activity; report, by case, "March\n\nActivity,,\n' + LOG,
    "Excel's separator line": "sep=;\n" + LOG.replace(",", ";"),
    "spaces": LOG.replace(",", " ,\u00a0"),
    "quotes": quote_all(LOG),
    "spaces around quotes": quote_all(LOG, " ", " "),
    "separator after each row": HEADER + "".join(ROWS).replace("\n", ",\n"),
    "separator after the header": HEADER.replace("\n", ",\n") + "".join(ROWS),
    "unnamed index": f",{HEADER}0,{ROWS[0]}1,{ROWS[1]}",
    "footer": LOG + '\n\n"Report, by case"\nExample Ltd\n',
    "footer with separators": LOG + ",,\nExample Ltd,,\n",
    "out of order": HEADER + ROWS[1] + ROWS[0],
    "gzip": gzip.compress(LOG.encode()),
}


@pytest.mark.parametrize("form", SAME_LOG)
def test_every_form_gives_the_same_events(read: Read, form: str) -> None:
    assert list(read(SAME_LOG[form]).events()) == EVENTS


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_must_be_named(read: Read, encoding: str) -> None:
    with pytest.raises(ForecaseError, match=r"line \d: byte 0x.. is not utf-8.*--encoding"):
        read(LOG.encode(encoding))
    assert list(read(LOG.encode(encoding), encoding=encoding).events()) == EVENTS


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("k,a", "the header has 3 columns but this row has 2"),
        ("k,a,b,2026-03-02", "the header has 3 columns but this row has 4"),
        (",a,2026-03-02", "an empty value in column 'case_id'.*--case"),
        ("k, ,2026-03-02", "an empty value in column 'activity'"),
        ("k,a,", "an empty value in column 'timestamp'"),
        ("k,a,soon", "'soon' in column 'timestamp' is not a time.*--time-format"),
        (f"k,{'é' * 1025},2026-03-02", r"'é+\.\.\.' in column 'activity' is longer than 1,024"),
        ('k,a,"2026-03-02', "a quote opens a value"),
        ('k,"a,2026-03-02\nk,"b,2026-03-02', "a quote opens a value"),
    ],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_bad_row_is_named_by_its_line(read: Read, row: str, message: str, line_end: str) -> None:
    text = f'Title\n{HEADER}\n,,\nk,"two\nlines",2026-03-02\n{row}\n{ROWS[0]}'
    with pytest.raises(ForecaseError, match=f"log.csv, line 7: {message}"):
        read(text.replace("\n", line_end))


def test_the_end_of_a_quoted_value_is_no_footer(read: Read) -> None:
    log = read('case,time,activity\nk,2026-03-02,a\nk,2026-03-02,"b\n\nc"\n')
    assert log.table["activity"].tolist() == ["a", "b\n\nc"]


def test_a_row_that_is_blank_only_in_the_fields_is_not_dropped(read: Read) -> None:
    with pytest.raises(ForecaseError, match="line 3"):
        read("case_id,activity,timestamp,note\nk,a,2026-03-02,\n,,,kept\n")


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "is empty"),
        (HEADER, {}, "no events"),
        (HEADER.encode("utf-16-le"), {}, "--encoding"),
        (LOG, {"encoding": "klingon"}, "--encoding 'klingon' is not a known"),
        (LOG, {"name": "log.7z"}, "Unpack it"),
        (LOG, {"name": "log.zip"}, "damaged zip"),
        (gzip.compress(LOG.encode(), mtime=0)[:-12], {}, "damaged gzip"),
    ],
)
def test_unusable_files(
    read: Read, content: str | bytes, options: dict[str, str], message: str
) -> None:
    with pytest.raises(ForecaseError, match=message):
        read(content, **options)


def test_a_missing_file(tmp_path: Path) -> None:
    with pytest.raises(ForecaseError, match=r"Cannot read .*gone\.csv: No such file"):
        read_log(tmp_path / "gone.csv")


names = st.text('ab0é,;|\t" \r\n\ufeff', min_size=1, max_size=6).filter(str.strip)


@settings(max_examples=150)
@given(
    st.lists(st.tuples(names, names), min_size=1, max_size=4),
    st.sampled_from(",;\t|"),
    st.booleans(),
)
def test_what_a_csv_writer_wrote_is_read_back(
    read: Read, rows: list[tuple[str, str]], separator: str, irregular: bool
) -> None:
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator)
    writer.writerows([HEADER.strip().split(","), *((*row, "2026-03-02") for row in rows)])
    events = read(text.getvalue() + " \n" * irregular).events()
    assert [(e.case_id, e.activity) for e in events] == [(a.strip(), b.strip()) for a, b in rows]


@settings(max_examples=300)
@given(st.lists(st.sampled_from([HEADER, *ROWS, *'",; \t\r\n\0\x1c\x85k', ",,", "2026-03-02"])))
def test_any_text_is_read_or_refused(read: Read, pieces: list[str]) -> None:
    for start in ("", HEADER):
        with suppress(ForecaseError):
            assert len(read(start + "".join(pieces), attributes=None).table)


def test_a_column_that_is_read_later_keeps_to_its_rows(read: Read) -> None:
    rows = ["case,activity,time,team", "2,B,2026-03-03,y", ",,,", "1,A,2026-03-02,x"]
    log = read("\n".join(rows), attributes=["team"])
    assert list(log.table["case_id"] + log.attributes["team"]) == ["1x", "2y"]


def test_quoted_line_ends_do_not_split_rows_in_a_file_of_several_blocks(read: Read) -> None:
    activity = "a\n" * 400 + "b"
    log = read(HEADER + f'k,"{activity}",2026-03-02\n' * 4_000)
    assert log.table["activity"].tolist() == [activity] * 4_000


@pytest.mark.parametrize("stray", ['"', '""', "x"])
def test_a_stray_quote_never_swallows_a_row(read: Read, stray: str) -> None:
    rows = 'k,"a,""b",2026-03-02\n"k",c,2026-03-02\nk,d,"2026-03-02"\n'
    for at in range(len(rows)):
        with suppress(ForecaseError):
            assert len(read(HEADER + rows[:at] + stray + rows[at:]).table) == 3

"""The habits of ticket systems' exports: order, clocks, languages, packing and other formats."""

import io
import zipfile

import openpyxl
import pytest

from forecase.errors import ForecaseError

NINE = 1772442000  # on 2 March 2026
LOG = "case,activity,time\nk,a,2026-03-02 09:00\n"


def rows(*events):
    lines = (f"{case},{activity},2026-03-0{day}\n" for case, activity, day in events)
    return "case,activity,time\n" + "".join(lines)


def steps(log):
    return "".join(log.table["activity"])


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ("kd3 kc2 kb1 ka1", "abcd"),
        ("kc2 kb1 ka1 mf5 me5 md4", "abcdef"),
        ("kd3 mc2 kb1 ka1", "abcd"),
        ("md4 me5 mf5 ka1 kb1 kc2", "abcdef"),
        ("ka1 kb1", "ab"),
    ],
)
def test_ties_run_the_way_that_the_file_does(read, events, expected):
    assert steps(read(rows(*events.split()))) == expected


@pytest.mark.parametrize(
    "ranks",
    [(10, 9, 1), (1.5, 1.25, 0), (2**62 + 1, 2**62, 0), ("3/14/26", "12/1/25", "1/1/20")],
)
def test_a_column_breaks_ties(read, ranks):
    text = "case,activity,time,rank\nk,b,2026-03-01,{}\nk,a,2026-03-01,{}\nk,c,2026-03-02,{}\n"
    assert steps(read(text.format(*ranks), order="Rank")) == "abc"
    with pytest.raises(ForecaseError, match=r"line 2: 'x' .* --order takes"):
        read(text.format("x", "y", "z"), order="rank")


@pytest.mark.parametrize(
    ("date", "clocks"),
    [
        ("20260302", ("090000", "000500")),
        ("20260302", ("90000", "500")),
        ("20260302", ("0900", "5")),
        ("2026-03-02 00:00:00.000", ("09:00", "0:05")),
        ("2 Mar 2026", ("9:00 AM", "12:05 AM")),
        ("2026-03-02", ("1899-12-30 09:00:00", "1899-12-30 00:05:00")),
    ],
)
def test_a_date_and_a_clock_in_any_two_columns(read, date, clocks):
    text = "case,activity,Day,UTIME\n" + "".join(f"k,a,{date},{each}\n" for each in clocks)
    log = read(text, timestamp="Day", time_of_day="utime")
    assert [each.time for each in log.events()] == [NINE - 9 * 3_600 + 300, NINE]


@pytest.mark.parametrize(("name", "clock"), [("When", "09:00"), ("ERZET", "090000")])
def test_a_clock_is_never_dropped_in_silence(read, name, clock):
    text = f"case,activity,date,{name},amount\nk,a,2026-03-02,{clock},101010\n"
    with pytest.raises(ForecaseError, match=f"--time-of-day '{name}'"):
        read(text, timezone="Asia/Tokyo")
    assert next(read(text, time_of_day="").events()).time == NINE - 9 * 3_600
    assert len(read(text.replace(clock, "")).table) == 1


@pytest.mark.parametrize(
    ("locale", "written", "options"),
    [
        ("de", "02/Mär/26 9:00 AM", {}),
        ("de", "Montag, 2. März 2026 um 09:00 Uhr", {}),
        ("de", "02 Mrz 2026 09:00", {"time_format": "%d %B %Y %H:%M"}),
        ("pt-BR", "2 de março de 2026 às 09:00", {}),
        ("es", "lun, 2 mar 2026 9:00 a.m.", {}),
        ("fr", "2 mars 2026 à 09:00", {}),
        ("fi", "2. maaliskuuta 2026 09:00", {}),
        ("de", "2026-03-02T09:00:00Z", {}),
    ],
)
def test_month_names_of_other_languages(read, locale, written, options):
    log = read(f'case,activity,time\nk,a,"{written}"\n', locale=locale, **options)
    assert next(log.events()).time == NINE


def test_a_month_is_read_in_its_locale_where_english_has_the_same_letters(read):
    log = read("case,activity,time\nk,a,2 mar 2026\n", locale="fi")  # marraskuu
    assert log.table["timestamp"][0].month == 11
    with pytest.raises(ForecaseError, match="--locale 'xx' is not known"):
        read(LOG, locale="xx")


def test_a_whole_column_of_ids_with_a_point_holds_whole_numbers(read):
    text = "case,activity,time,resource\n17.0,1.0,2026-03-02,\n{},2.0,2026-03-02,5.0\n"
    table = read(text.format("18.0")).table
    assert table[["case_id", "activity", "resource"]].sum().tolist() == ["1718", "1.02.0", "5"]
    assert read(text.format("17.1")).table["case_id"].tolist() == ["17.0", "17.1"]


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as package:
        for name, text in files.items():
            package.writestr(name, text)
    return content.getvalue()


def test_a_zip_file_holds_one_log_of_any_format(read):
    line = f'{{"case": "k", "activity": "a", "time": {NINE}}}'
    for files in {"a.csv": LOG}, {"d/": "", "d/a.jsonl": line, "__MACOSX/d/._a.jsonl": "x"}:
        assert next(read(zipped(files), "log.zip").events()).time == NINE
    with pytest.raises(ForecaseError, match="holds 2 files"):
        read(zipped({"a.csv": LOG, "b.csv": LOG}), "log.zip")
    with pytest.raises(ForecaseError, match="unpacks to more than"):
        read(zipped({"a.csv": b"\n" * 65 * 2**20}), "log.zip")


def test_a_sheet_may_have_a_footer(read):
    book = openpyxl.Workbook()
    for row in ["case", "activity", "time"], ["k", "a", NINE], [], ["Example Ltd"]:
        book.active.append(row)
    book.save(content := io.BytesIO())
    assert steps(read(content.getvalue(), "log.xlsx")) == "a"


@pytest.mark.parametrize(
    ("name", "content", "named"),
    [
        ("log.xml", "<WorkflowLog><Process/></WorkflowLog>", "MXML"),
        ("log.mxml.gz", "", "MXML"),
        ("log.xml", "<log><object-types/><events/></log>", "OCEL"),
        ("log.json", '{"objectTypes": [], "events": [{"id": 1}]}', "OCEL"),
        ("log.json", '{\n"ocel:events": {}\n}', "OCEL"),
        ("log.jsonocel", "{}", "OCEL"),
        ("log.sqlite", "", "OCEL"),
        ("log.csv", "ocel:eid,ocel:activity,ocel:timestamp\n1,a,2026-03-02", "OCEL"),
    ],
)
def test_formats_that_are_not_read_are_named(read, name, content, named):
    with pytest.raises(ForecaseError, match=named):
        read(content, name)


def test_activities_that_only_look_alike_are_pointed_out(read, caplog):
    read(LOG + "".join(f"k,{name},2026-03-03\n" for name in ("A", "\u00d6", "O\u0308")))
    assert r"'A' and 'a'; 'O\u0308' and '\xd6' differ only in" in caplog.text

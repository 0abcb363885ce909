import gzip
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from forecase.errors import ForecaseError
from forecase.events.event import Event
from forecase.logs import EventLog, limits

Read = Callable[..., EventLog]

TRACE = """<trace>
<event>
  <string key="concept:name" value="Öffnen"><string key="concept:name" value="nested"/></string>
  <!-- a comment --><date key="time:timestamp" value="2026-03-02T10:00:00.000+01:00"/>
  <string key="org:resource" value="R&amp;D"/><int key="cost" value="050"/>
</event>
<event><string key="concept:name" value="Close"/><string key="lifecycle:transition" value="start"/>
  <date key="time:timestamp" value="2026-03-02T10:00:00"/></event>
<string key="concept:name" value="007"/><date key="deadline" value="2026-03-09T00:00:00Z"/>
</trace>
"""
GLOBAL = '<global scope="event"><string key="org:resource" value="UNKNOWN"/></global>'
LOG = f"<log>{GLOBAL}\n{TRACE}<trace/></log>"
EVENTS = [Event("007", "Öffnen", 1772442000, "R&D"), Event("007", "Close", 1772445600, "", "start")]


@pytest.mark.parametrize(
    "content",
    [
        LOG,
        "\ufeff" + LOG,
        LOG.replace("<log>", '<log xmlns="http://www.xes-standard.org/">'),
        f'<?xml version="1.0" encoding="ISO-8859-1"?>{LOG}'.encode("latin-1"),
        gzip.compress(LOG.encode()),
    ],
    ids=["plain", "byte-order mark", "namespace", "declared encoding", "gzip"],
)
def test_events(read: Read, content: str | bytes) -> None:
    assert list(read(content, "log.XES.gz").events()) == EVENTS


def test_attributes_of_traces_are_prefixed(read: Read) -> None:
    assert read(LOG, "log.xes", attributes=None).attributes.to_dict("list") == {
        "cost": ["050", ""],
        "case:deadline": ["2026-03-09T00:00:00Z"] * 2,
    }


def test_a_log_of_several_chunks_and_batches(read: Read) -> None:
    traces = [TRACE.replace("007", str(case)) for case in range(5_000)]
    traces[-1] = traces[-1].replace("cost", "late")
    log = read(f"<log>{''.join(traces)}</log>", "log.xes", attributes=["late"])
    assert log.table["case_id"].tolist() == [str(case) for case in range(5_000)] * 2
    assert log.attributes["late"].tolist() == [""] * 4_999 + ["050"] + [""] * 5_000


def test_an_undeclared_encoding_must_be_named(read: Read) -> None:
    with pytest.raises(ForecaseError, match="--encoding"):
        read(LOG.encode("cp1252"), "log.xes")
    assert list(read(LOG.encode("cp1252"), "log.xes", encoding="cp1252").events()) == EVENTS


LAUGHS = "".join(f'<!ENTITY e{level + 1} "{f"&e{level};" * 10}">' for level in range(10))
REFUSALS = {
    "web page": ("<!DOCTYPE html><html><body>Sign in</body></html>", "is not XES"),
    "empty": ("", "XES"),
    "no events": ("<log><trace/></log>", "no events"),
    "cut short": (LOG[:-20], "not well-formed XES.*line 11"),
    "no activity": (LOG.replace('value="Close"', ""), "line 8: an empty value"),
    "no trace": (LOG.replace("<trace/>", "<event/>"), "line 12: .*'case:concept:name'"),
    "bare events": ("<log><trace><event/></trace></log>", "--case"),
    "deep": (f"<log>{'<list>' * 300}{'</list>' * 300}</log>", "depth"),
    "entities": (f'<!DOCTYPE log [<!ENTITY e0 "ha">{LAUGHS}]><log a="&e10;"/>', "entit"),
}


@pytest.mark.parametrize("fault", REFUSALS)
def test_refusals(read: Read, fault: str) -> None:
    content, message = REFUSALS[fault]
    with pytest.raises(ForecaseError, match=message):
        read(content, "log.xes")


def test_an_entity_cannot_bring_in_another_file(read: Read, tmp_path: Path) -> None:
    (other := tmp_path / "other.xml").write_text(TRACE)
    with pytest.raises(ForecaseError, match="DOCTYPE"):
        read(f'<!DOCTYPE log [<!ENTITY e SYSTEM "{other.as_uri()}">]><log>&e;</log>', "log.xes")


def test_an_endless_trace_is_refused(read: Read, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(limits, "MAX_TRACE_BYTES", limits.MIB)
    with pytest.raises(ForecaseError, match="trace of more than 1 MiB"):
        read("<log><trace>" + "<event/>" * 200_000, "log.xes")


pieces = [TRACE, GLOBAL, "<event/>", "<log/>", "<trace>", "</trace>", "<?a b?>", "&e;", "text", "<"]


@settings(max_examples=150)
@given(st.lists(st.sampled_from(pieces), max_size=5))
def test_any_markup_is_read_or_refused(read: Read, chosen: list[str]) -> None:
    with suppress(ForecaseError):
        assert len(read(f"<log>{''.join(chosen)}</log>", "log.xes").table) <= 2 * chosen.count(
            TRACE
        )

"""`forecase init`, on a made-up desk whose columns and habits are known."""

import tomllib
from pathlib import Path

import pandas as pd
import pytest

from forecase.events.event import to_datetime
from forecase.events.overlap import by_case
from forecase.models.registry import Registry
from forecase.simulation import simulate
from forecase.times import WEEK
from tests.support.commands import export, refusal, succeed

ODD = 'Wait "here"\n\x1b # x'


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_desk(cases, names=()):
    """A ticket closes two weeks after its last Resolve. The export is made on a working day."""
    events, rows = simulate(cases), []
    for own in by_case(events).values():
        own[-1].time = own[-2].time + 2 * WEEK
        rows += [
            {
                "Row": len(rows) + at,
                "Opened": f"{to_datetime(own[0].time):%F %T}",
                "Ticket no": each.case_id,
                "Agent": each.resource,
                "Status": dict(names).get(each.activity, each.activity),
                "Changed": f"{to_datetime(each.time):%F %T}",
                **each.attributes,
                "site": "Berlin",
                "subject": f"Printer {each.case_id}",
                "touches": len(own),
                "close code": len(each.case_id) + len(rows) % 3,
            }
            for at, each in enumerate(own)
        ]
    exported = f"{to_datetime(events[-1].time):%F %T}"
    pd.DataFrame(rows).query(f"Changed <= '{exported}'").to_csv("desk.csv", index=False)


@pytest.mark.parametrize("resolve", ["Resolve", "Erledigt"])
def test_it_finds_the_columns_ends_reopenings_pauses_and_attributes(resolve):
    write_desk(600, {"Resolve": resolve, "Wait for customer": ODD})
    succeed("init", "desk.csv", "--timezone", "Europe/Berlin")
    text = Path("forecase.toml").read_text()
    assert tomllib.loads(text) == {
        "case": "Ticket no",
        "activity": "Status",
        "timestamp": "Changed",
        "resource": "Agent",
        "timezone": "Europe/Berlin",
        "end_activity": [resolve, "Close"],
        "reopen_activity": ["Rework"],
        "pause_activity": [ODD],
        "attribute": ["team", "priority"],
        "label": ["team"],
    }
    assert "typically 14 days later" in " ".join(text.replace("#", "").split())
    assert "Not 'touches': it gives away how many events" in text
    assert "exists already" in refusal("init", "desk.csv")
    shown = succeed("inspect", "desk.csv").stdout
    others = [line.split() for line in shown.partition("other column")[2].splitlines()]
    assert ["priority", "normal", "3", "100%"] in others


def test_ends_that_many_finished_cases_lack_are_only_a_comment():
    events = [e for e in simulate(900) if not (e.case_id[-1] in "123" and e.activity != "Open")]
    for each in events:
        each.end = False
    text = succeed("init", export(Path("desk.csv"), events), "--print").stdout
    assert '# end_activity = ["Resolve", "Close"]' in text
    assert not Path("forecase.toml").exists()


def test_train_names_the_ends_and_leaves_a_model_with_a_leak_aside():
    write_desk(60)
    succeed("init", "desk.csv")
    printed = succeed("train", "desk.csv", "--attribute", "touches").stdout
    assert "Cases end at Resolve (" in printed
    assert "is not current" in printed
    assert "forecase models use" in refusal("predict", "desk.csv")
    (version,) = Registry(Path("registry")).versions()
    succeed("models", "use", version)
    assert Registry(Path("registry")).current() == version

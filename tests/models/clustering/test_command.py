import csv
import json
import subprocess
import sys
from pathlib import Path

import pytest

from forecase.logs import read_log
from tests.support.commands import call

FORMULA = "=1+1\x1b[2J"
CASES = {
    "NA": ["ask", "pay"],
    "007": ["ask", "pay"],
    "3": ["ask", "ask", "pay"],
    "4": ["moan", FORMULA],
}


@pytest.fixture
def forecase(monkeypatch, tmp_path):
    """Runs the command in a folder that holds log.csv, whose events are a day apart."""
    monkeypatch.chdir(tmp_path)
    write_log(
        ["case", "activity", "timestamp", "deadline", "team"],
        [
            [case, step, f"2026-03-0{day}T09:00:00.000001+01:00", "2026-04-01" * (day == 1), "@x"]
            for case, steps in CASES.items()
            for day, step in enumerate(steps, 1)
        ],
    )

    def run(*arguments):
        ran = call("cluster", "log.csv", *arguments)
        return ran.returncode, ran.stdout, ran.stderr

    return run


def write_log(header, rows):
    with Path("log.csv").open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])


def events_in(path):
    return list(read_log(Path(path), attributes=None).events())


def test_json_describes_each_cluster(forecase):
    code, out, _ = forecase("--clusters", "context:2", "--json")
    report = json.loads(out)
    assert (code, report["method"], report["log"]["cases"]) == (0, "context", 4)
    assert report["clusters"][1]["commonest_variant"] == CASES["4"]
    assert report["clusters"][0] == {
        "cluster": 0,
        "cases": 3,
        "variants": 2,
        "median_seconds": 86_400,
        "median_events": 2,
        "fitness": 1,
        "commonest_variant": ["ask", "pay"],
        "commonest_variant_cases": 2,
        "distinctive_activities": [
            {"activity": "ask", "share": 1, "share_elsewhere": 0},
            {"activity": "pay", "share": 1, "share_elsewhere": 0},
            {"activity": "moan", "share": 0, "share_elsewhere": 1},
        ],
    }


def test_a_person_reads_a_table_and_no_control_characters(forecase):
    code, out, err = forecase("--clusters", "kmeans:5")
    assert code == 0
    assert " ".join(out.splitlines()[1].split()) == "0 2 50% 1 24 hours 2 1.000"
    assert "commonest variant (1 of 1): ask (x2) > pay" in out
    assert "more moan: in 100% of its cases, and 0% of the others" in out
    assert r"=1+1\x1b[2J" in out and "\x1b" not in out
    assert "only 3 of the 5" in err


def test_a_long_variant_is_cut_short(forecase):
    write_log(["case", "activity", "timestamp"], [[1, at, "2026-03-01"] for at in range(40)])
    assert forecase()[1].endswith("> 10 > 11 > and 28 more\n")


@pytest.mark.parametrize(
    ("first", "steps"), [("start", ["a+start", "a+complete"]), ("complete", ["a", "a"])]
)
def test_a_lifecycle_names_a_step_when_there_are_several(forecase, first, steps):
    rows = [[1, "a", "2026-03-01", each] for each in (first, "complete")]
    write_log(["case", "activity", "timestamp", "lifecycle"], rows)
    assert json.loads(forecase("--json")[1])["log"]["commonest_variant"] == steps


def test_sub_logs_read_back_to_the_same_events(forecase):
    assert forecase("--clusters", "kmeans:2", "--to", "new/parts")[0] == 0
    events = events_in("log.csv")
    assert events_in("new/parts/cluster-0.parquet") == [e for e in events if e.case_id != "4"]
    assert events_in("new/parts/cluster-1.parquet") == [e for e in events if e.case_id == "4"]


def test_an_attribute_in_a_sub_log_is_not_taken_for_a_field(forecase):
    header = ["case", "Step", "timestamp", "concept:name", "end"]
    write_log(header, [[1, "a", "2026-03-01", "b", "soon"]])
    assert forecase("--activity", "Step", "--to", "parts")[0] == 0
    [event] = events_in("parts/cluster-0.parquet")
    assert (event.activity, event.end) == ("a", False)
    assert event.attributes == {"other:concept:name": "b", "other:end": "soon"}


def test_a_renamed_attribute_does_not_displace_another(forecase):
    header = ["case", "activity", "timestamp", "end", "other:end"]
    write_log(header, [[1, "a", "2026-03-01", "soon", "late"]])
    assert forecase("--to", "parts")[0] == 0
    [event] = events_in("parts/cluster-0.parquet")
    assert event.attributes == {"other:other:end": "soon", "other:end": "late"}


def test_earlier_sub_logs_are_left_alone(forecase):
    forecase("--clusters", "kmeans:2", "--to", "parts")
    code, _, err = forecase("--clusters", "kmeans:1", "--to", "parts")
    assert code == 2 and "no Parquet files" in err
    assert len(events_in("parts/cluster-0.parquet")) == 7


def test_the_file_sets_options_but_its_archive_gets_no_sub_logs(forecase):
    Path("forecase.toml").write_text('clusters = "repeats:2"\nto = "archive"\n')
    assert json.loads(forecase("--json")[1])["method"] == "repeats"
    assert not Path("archive").exists()
    Path("forecase.toml").write_text('sub-logs = "parts"\n')
    forecase()
    assert Path("parts/cluster-0.parquet").exists()


def test_an_unknown_method_is_a_users_mistake(forecase):
    code, _, err = forecase("--clusters", "ward:3")
    assert code == 2 and "kmeans, context, repeats, actitrac" in err


def test_help_loads_nothing_heavy_and_clustering_loads_no_torch(forecase):
    script = """
import sys
from forecase.cli import forecase
forecase(["cluster", "--help"], standalone_mode=False)
assert not {"numpy", "pandas", "scipy", "sklearn"} & sys.modules.keys()
forecase(["cluster", "log.csv"], standalone_mode=False)
assert "torch" not in sys.modules
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert "Example: forecase cluster" in run.stdout

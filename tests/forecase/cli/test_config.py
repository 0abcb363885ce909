"""Flags, FORECASE_* variables and forecase.toml."""

import json
import re
from pathlib import Path

import pytest

from forecase.cli import forecase
from forecase.cli.config import read_config
from tests.support.commands import refusal, succeed
from tests.support.sources import ROOT


def configure(text, name="forecase.toml"):
    Path(name).write_text(text, encoding="utf-8")


def values_for(command, *arguments):
    defaults = read_config(forecase)[command]
    return forecase.commands[command].make_context("", [*arguments], default_map=defaults).params


def test_a_flag_wins_over_a_variable_and_that_over_the_file():
    def tickets(*flags, **variables):
        return succeed("simulate", *flags, **variables).stdout.count(",Open,")

    configure("cases = 3")
    assert tickets() == 3
    assert tickets(FORECASE_CASES="4") == 4
    assert tickets("--cases", 5, FORECASE_CASES="4") == 5
    configure("\ufeffcases = 6", "other.toml")
    assert tickets(FORECASE_CONFIG="other.toml") == 6


def test_a_switch_in_the_file_is_undone_by_a_variable(tickets):
    configure("json = true")
    assert json.loads(succeed("inspect", tickets).stdout)["cases"] == 40
    assert succeed("inspect", tickets, FORECASE_JSON="false").stdout.startswith("cases")


def test_the_file_holds_lists_tables_numbers_and_dates(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    configure("""
        registry = "~/models"
        end-activity = ["Close", "Cancel, by customer"]
        label = "team"
        threshold = 0.5
        day_off = [2026-12-24]
        topic = "tickets"
        [sla]
        high = "4h"
    """)
    expected = {
        "registry": tmp_path / "models",
        "end_activity": ("Close", "Cancel, by customer"),
        "label": ("team",),
        "threshold": 0.5,
        "day_off": ("2026-12-24",),
        "events_topic": "tickets",
        "sla": ("high=4h",),
    }
    assert expected.items() <= values_for("serve").items()


def test_a_variable_holds_a_list_with_commas(monkeypatch):
    monkeypatch.setenv("FORECASE_END_ACTIVITY", "Close ticket,Cancel")
    monkeypatch.setenv("FORECASE_KAFKA", "one:9092,two:9092")
    values = values_for("serve")
    assert values["end_activity"] == ("Close ticket", "Cancel")
    assert values["kafka"] == "one:9092,two:9092"


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ('regsitry = "a"', "Did you mean 'registry'?"),
        ('end_activities = ["a"]', "Did you mean 'end_activity'?"),
        ('[slas]\nhigh = "4h"', "Did you mean 'sla'?"),
        ('[serve]\nhttp = "127.0.0.1:80"', "Remove the line [serve]"),
        ("zzz = 1", "Keys are the options' names."),
        ("registry = models", "line 1"),
        ("all_finished = 3", "all_finished takes true or false"),
        ('all_finished = "yes"', "all_finished takes true or false"),
        ("case = true", 'case = "COLUMN"'),
        ('case = ["a"]', "case takes one value"),
        ('label = [["a"]]', "or a list of them"),
        ("end_activity = {a = 1}", "or a list of them"),
        ("deadline = 14", "deadline in forecase.toml: '14' is not a duration"),
    ],
)
def test_a_mistake_in_the_file_is_named(text, advice):
    configure(text)
    line = refusal("train", "tickets.csv")
    assert "forecase.toml" in line
    assert advice in line


def test_a_mistake_in_a_variable_is_named():
    assert "FORECASE_SEED: 'x'" in refusal("simulate", FORECASE_SEED="x")
    assert "absent.toml" in refusal("simulate", FORECASE_CONFIG="absent.toml")


def test_only_a_nearly_right_variable_gets_a_warning():
    # Kubernetes sets the last two for services named forecase and forecase-kafka.
    variables = {"FORECASE_REGISTY": "a", "FORECASE_PORT": "b", "FORECASE_KAFKA_PORT": "c"}
    ran = succeed("simulate", "--cases", 1, **variables)
    (warning,) = ran.stderr.splitlines()
    assert "Did you mean FORECASE_REGISTRY?" in warning


def test_every_example_file_in_the_docs_is_accepted():
    pages = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    examples = re.findall(r"```toml\n(.*?)```", pages, re.DOTALL)
    assert examples
    for example in examples:
        configure(example)
        assert read_config(forecase)["serve"], example

"""A mistake ends with exit code 2 and one line that says what to do."""

import shlex

import pytest

from deploy.servers import free_port
from tests.support.commands import refusal, succeed


@pytest.mark.parametrize(
    ("command", "advice"),
    [
        ("trian tickets.csv", "Did you mean 'train'?"),
        ("inspect", "Name a LOG"),
        ("inspect absent.csv", "Cannot read absent.csv"),
        ("inspect empty", "Name a log file"),
        ("inspect tickets.csv --jsno", "Did you mean"),
        ("inspect tickets.csv --case cas_id", "Did you mean 'case_id'?"),
        ("inspect tickets.csv --timezone Madrid", "Europe/Madrid"),
        ("train", "See `forecase train --help`."),
        ("train tickets.csv --registry tickets.csv", "Check the path"),
        ("train tickets.csv --threshold 70%", "such as 0.7"),
        ("train tickets.csv --deadline 14", "write one like 90s"),
        ("train tickets.csv --seed -1", "whole number"),
        ("train tickets.csv --end-activity closed", "Did you mean 'Close'?"),
        ("train tickets.csv --end-activity Close+done", "Did you mean 'Close'?"),
        ("train tickets.csv --attribute Team", "Did you mean 'team'?"),
        ("predict tickets.csv --registry empty", "forecase train LOG --registry empty"),
        ("models list --registry absent", "run forecase train"),
        ("models list --registry empty", "forecase train LOG --registry empty"),
        ("evaluate tickets.csv --report empty", "empty: Is a directory"),
        ("evaluate tickets.csv --report absent/report.html", "Check the path"),
        ("cluster empty --to empty/clusters", "is inside the log"),
        ("simulate --pace 1e30", "more than 1000"),
        ("replay tickets.csv --speed 10x", "such as 60"),
        ("tail --kafka localhost", "HOST:PORT"),
        ("tail --alerts --rejected", "not both"),
        ("demo absent.csv --http 127.0.0.1:0", "Cannot read absent.csv"),
    ],
)
def test_a_mistake_is_refused_with_advice(tickets, tmp_path, command, advice):
    (tmp_path / "empty").mkdir()
    assert advice in refusal(*shlex.split(command))


@pytest.mark.parametrize("report", ["tickets.csv", "link.html", "registry/current.json"])
def test_a_report_never_replaces_an_input(tickets, registry, tmp_path, report):
    (tmp_path / "link.html").symlink_to(tickets)
    before = (tmp_path / report).read_bytes()
    assert "would destroy it" in refusal("evaluate", tickets, "--report", report)
    assert (tmp_path / report).read_bytes() == before


def test_a_report_may_replace_an_earlier_one(tickets, tmp_path):
    (tmp_path / "report.html").write_text("\n<!doctype html>")
    assert "holds no model" in refusal("evaluate", tickets, "--report", "report.html")


def test_a_server_that_is_down_is_named_with_its_option(tickets):
    address = f"127.0.0.1:{free_port()}"
    for arguments, flag in (
        (["replay", tickets], "--kafka"),
        (["seed", tickets, "--redis", f"redis://:secret@{address}"], "--redis"),
    ):
        line = refusal(*arguments, "--kafka", address)
        assert address in line
        assert flag in line
        assert "secret" not in line


def test_users_text_cannot_steer_the_terminal(tmp_path):
    assert r"a\x1b[2J\nb.csv" in refusal("inspect", "a\x1b[2J\nb.csv")
    (tmp_path / "log.csv").write_text("case,activity,time\n1,\x1b[2JOpen,2026-03-02\n")
    assert r"\x1b[2JOpen" in succeed("inspect", "log.csv").stdout

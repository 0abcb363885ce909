import logging
import os

import pytest

from tests.support.commands import succeed


@pytest.fixture(autouse=True)
def _with_no_settings(monkeypatch, tmp_path):
    """In an empty folder, and with no FORECASE_* variables."""
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("FORECASE_")]:
        monkeypatch.delenv(name)


@pytest.fixture
def caplog(caplog):
    """Only forecase's own: the clients of earlier tests may log whenever they are collected."""
    with caplog.filtering(logging.Filter("forecase")):
        yield caplog


@pytest.fixture
def tickets(tmp_path):
    """A small simulated log, as tickets.csv in the folder where commands run."""
    path = tmp_path / "tickets.csv"
    path.write_text(succeed("simulate", "--cases", 40, "--seed", 1).stdout)
    return path

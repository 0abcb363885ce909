"""The simulated desk under its full SLA, run up to a working morning."""

import pytest

from forecase.config.settings import LogOptions, Rules
from forecase.models.monitor.monitor import Monitor
from forecase.offline.desk import run_log
from tests.support.commands import export
from tests.support.desk import MORNING, desk_events


@pytest.fixture(scope="session")
def desk_log(tmp_path_factory):
    events = desk_events(250, seed=3)
    for event in events:
        if event.case_id.endswith("7"):
            event.attributes = (event.attributes or {}) | {"team": ""}
    return export(tmp_path_factory.mktemp("desk") / "desk.csv", events)


@pytest.fixture(scope="session")
def run(desk_model, desk_log):
    monitor = Monitor(desk_model, Rules(label=("team", "priority")), "events")
    return run_log(monitor, desk_log, LogOptions(), MORNING)

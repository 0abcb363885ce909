"""A process slows down under a running worker, archive and retraining job.

`python -m tests.support.drift FILE.png` draws the run.
"""

import sys
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow.parquet as pq

from deploy.servers import Kafka, Redis
from forecase.events.overlap import join_logs
from forecase.models.card import Recipe
from forecase.models.registry import Registry
from forecase.reporting import charts
from forecase.reporting.rendering import templates
from forecase.simulation import BEGINS, simulate
from forecase.times import DAY
from forecase.train.pipeline import train_model
from tests.support.browser import chromium
from tests.support.deployment import Deployment, forecase, wait_until

SLOWDOWN = 3.5
WEEKS_BEFORE, WEEKS_UNTIL_RETRAINING, WEEKS = 3, 9, 15
CASES_A_WEEK = 125
# Long past, and later than the cases that the first model knows.
START = BEGINS + 20 * 7 * DAY


@dataclass
class Course:
    events: int = 0
    retraining: str = ""
    # By the version that was serving: each week, and the mean error of next times in days.
    errors: dict[str, list[tuple[int, float]]] = field(default_factory=dict)


def changing_process():
    usual = simulate(WEEKS_BEFORE * CASES_A_WEEK, 11, START)
    changes = START + WEEKS_BEFORE * 7 * DAY
    slow = simulate((WEEKS - WEEKS_BEFORE + 1) * CASES_A_WEEK, 12, changes, SLOWDOWN)
    return join_logs([usual, slow])


def run_drift(deployment):
    archive, registry = deployment.folder / "archive", Registry(deployment.registry)
    deployment.start("archive", "--to", archive, "--registry", registry.folder, *deployment.flags)
    worker, events, course = deployment.serve(), changing_process(), Course()

    def totals():
        own = {"task": "next_time"}
        seconds = worker.metric("forecase_error_seconds_total", predictor="model", **own)
        return seconds / DAY, worker.metric("forecase_scored_predictions_total", **own)

    for week in range(1, WEEKS + 1):
        days, scored = totals()
        deployment.send(some := [e for e in events if (e.time - START) // (7 * DAY) + 1 == week])
        course.events += len(some)
        wait_until(lambda: worker.metric("forecase_events_total") == course.events)
        wait_until(lambda before=scored: totals()[1] > before)
        more_days, more_scored = totals()
        error = (more_days - days) / (more_scored - scored)
        course.errors.setdefault(registry.current(), []).append((week, error))
        if week == WEEKS_UNTIL_RETRAINING:
            wait_until(lambda: _rows(archive) == course.events)
            course.retraining = forecase("retrain", archive, "--registry", registry.folder).stdout
            wait_until(lambda: worker.metric("forecase_model_info", version=registry.current()))
    return course


def _rows(archive):
    return sum(pq.read_metadata(each).num_rows for each in archive.rglob("*.parquet"))


def draw(course, path):
    first, challenger = course.errors.values()
    weeks = charts.Axis("week", {week: str(week) for week in range(1, WEEKS + 1, 2)})
    series = {("challenger", "model"): challenger, ("first model", "alarm"): first}
    chart = charts.chart(
        weeks, "Live error of the next event's time, in days", "{:g}".format, series
    )
    page = templates("forecase.train.evaluation").from_string(
        '{% from "chart.html" import draw %}<style>{% include "evaluation.css" %}</style>'
        '<section style="width: 440px">{{ draw(chart) }}</section>'
    )
    with chromium() as browser:
        tab = browser.new_page(device_scale_factor=1.5)
        tab.set_content(page.render(chart=chart))
        tab.locator("section").screenshot(path=path)


if __name__ == "__main__":
    with TemporaryDirectory() as name:
        folder = Path(name)
        model = train_model(simulate(800), Recipe(attributes=("priority",)), "cpu").model
        Registry(folder / "registry").add(model)
        with (
            Kafka(folder / "kafka") as kafka,
            Redis(folder / "redis") as redis,
            Deployment(kafka.address, redis.url, folder / "registry", folder, "drift") as running,
        ):
            print(course := run_drift(running))
    draw(course, sys.argv[1])

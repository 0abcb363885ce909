"""python -m benchmarks.mornings FOLDER: is the work list right, and does the outlook's range hold?

The desks and their models are those of `benchmarks.alerts`. Each working morning after the training
log counts, if more than ten cases can still be met. It is busy if that many clocks are running.
"""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import click
import numpy as np
import pandas as pd

from benchmarks.accuracy.cuts import find_sources
from benchmarks.alerts import DESKS, going_live
from forecase.config.settings import LogOptions
from forecase.events.event import Event
from forecase.models.card import Recipe
from forecase.models.case.state import Cases
from forecase.models.case.table import CaseTable
from forecase.models.monitor.monitor import Monitor
from forecase.models.sla.targets import Phase
from forecase.offline.desk import LogRun
from forecase.offline.inputs import read_events
from forecase.reporting.query import Query
from forecase.train.pipeline import train_model

TOP, HOUR_OF_DAY = 10, 9


def measure(monitor: Monitor, events: list[Event]) -> pd.DataFrame:
    """A row for each morning. A top ten scores one for each of its cases that went on to miss."""
    times = np.array([each.time for each in events])
    alerts = (each for batch in monitor.follow(events) for each in batch.alerts)
    missed_at = defaultdict[str, float](lambda: np.inf)
    for alert in (each for each in alerts if each.kind == "missed"):
        missed_at.setdefault(alert.case_id, alert.deadline.timestamp())

    first, last = monitor.model.card.log_ends, pd.Timestamp(times[-1], unit="s", tz="UTC")
    cases: Cases = {}
    rows, done = [], 0
    for day in pd.bdate_range(first + pd.Timedelta(days=1), last - pd.Timedelta(days=7)):
        now = day.timestamp() + HOUR_OF_DAY * 3_600
        start, done = done, int(times.searchsorted(now, "right"))
        for _ in monitor.follow(events[start:done], cases, now):
            pass
        desk = LogRun(monitor, now, cases, {}).desk()
        ids = desk.open_cases.ids[desk.open_cases.can_be_met[:, 0]]
        if len(ids) <= TOP:
            continue
        clocks = monitor.read_clocks(
            CaseTable.of([cases[each] for each in ids]), np.full(len(ids), now)
        )
        share, runs = (clocks.used / clocks.allowed)[:, 0], clocks.phase[:, 0] == Phase.RUNNING
        tops: dict[str, Iterable[str]] = {
            "top ten of the list": [each for each, _ in desk.work_list(Query()).ranked(0, TOP)],
            "by share of time used": ids[np.argsort(-share)[:TOP]],
            "the same, paused ones last": ids[np.argsort(-share * runs)[:TOP]],
        }
        row: dict[str, float] = {
            k: sum(missed_at[e] < np.inf for e in top) for k, top in tops.items()
        }
        row["running"] = runs.sum()
        outlook = desk.outlook(Query())
        for name, own, end in (
            ("today", outlook.today, outlook.today_ends),
            ("week", outlook.week, outlook.week_ends),
        ):
            count = sum(missed_at[each] <= end.timestamp() for each in ids)
            row |= {f"{name}, expected": own.expected, f"{name}, true": count}
            row[f"{name}, within the range"] = own.low <= count <= own.high
        rows.append(row)
    return pd.DataFrame(rows)


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--log", "logs", type=click.Choice(list(DESKS)), multiple=True, default=list(DESKS))
def main(folder: Path, logs: tuple[str, ...]) -> None:
    sources = dict(find_sources(folder))
    for log in logs:
        rules, path = DESKS[log], sources[log].path
        history, _ = going_live(path, recipe := Recipe(rules, rules.attributes))
        monitor = Monitor(train_model(history, recipe, "cpu").model, clock="events")
        mornings = measure(monitor, read_events([path], LogOptions(), rules))
        busy = mornings[mornings["running"] > TOP]
        means = {f"all {len(mornings)}": mornings.mean(), f"{len(busy)} busy": busy.mean()}
        print(f"{log}\n{pd.DataFrame(means).round(2).to_string()}\n")


if __name__ == "__main__":
    main()

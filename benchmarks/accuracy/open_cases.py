"""Does a model that is trained on open cases predict as if it had seen them end?

python -m benchmarks.accuracy.open_cases FOLDER
"""

from pathlib import Path

import click
import numpy as np

from benchmarks.accuracy.cuts import find_sources
from forecase.events.event import Event
from forecase.models.card import Recipe
from forecase.models.monitor.monitor import Monitor
from forecase.times import DAY
from forecase.train.pipeline import train_model


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--log", default="bpic2012_a", show_default=True)
@click.option("--days", default=45.0, show_default=True, help="Where the log is cut.")
def main(folder: Path, log: str, days: float) -> None:
    """Print the mean of the predicted remaining times, at the events of the cases after the cut."""
    events = dict(find_sources(folder))[log].read()
    cut = [event for event in events if event.time <= events[0].time + days * DAY]
    begun = {event.case_id for event in cut}
    later = [event for event in events if event.case_id not in begun]

    def mean_days(history: list[Event], all_finished: bool) -> float:
        model = train_model(history, Recipe(all_finished=all_finished), "cpu").model
        made = Monitor(model).advance(later, {}).predictions
        return float(np.mean([each.remaining_seconds.p50 for each in made])) / DAY

    finished = mean_days([event for event in events if event.case_id in begun], True)
    click.echo(f"the same cases, finished: {finished:.2f} days")
    for name, all_finished in (("cut", False), ("cut, with --all-finished", True)):
        mean = mean_days(cut, all_finished)
        click.echo(f"{name}: {mean:.2f} days, {mean / finished:.2f} times as much")


if __name__ == "__main__":
    main()

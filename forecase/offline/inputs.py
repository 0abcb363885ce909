"""From the logs that a user names to the events that a model gets, for commands and notebooks."""

import logging
from collections.abc import Collection, Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from forecase.config.settings import LogOptions, Rules
from forecase.errors import ForecaseError, did_you_mean
from forecase.events.event import Event
from forecase.events.overlap import join_logs
from forecase.models.card import Recipe

if TYPE_CHECKING:
    import pandas as pd

    from forecase.logs import EventLog

logger = logging.getLogger(__name__)


def read_events(
    logs: Collection["Path | pd.DataFrame"], reading: LogOptions, attributes: Collection[str]
) -> list[Event]:
    """The events of all the logs in time order, counted once where the logs overlap."""
    from forecase.logs import read_log

    return join_logs([list(read_log(log, reading, attributes).events()) for log in logs])


def read_for_training(
    logs: Collection["Path | pd.DataFrame"], reading: LogOptions, recipe: Recipe
) -> list[Event]:
    """Refuses a log with none of the named ends, as that would silently leave every case open."""
    from forecase.logs import read_log

    read = [read_log(log, reading, recipe.kept_attributes) for log in logs]
    ends = recipe.rules.end_activity
    missing_ends = list(_missing("--end-activity", ends, _activities(read)))
    if ends and len(missing_ends) == len(set(ends)):
        raise ForecaseError(missing_ends[0])
    for message in _missing_attributes("--attribute", recipe.attributes, read):
        raise ForecaseError(message)
    _doubt_rules(recipe.rules, read)
    return join_logs([list(log.events()) for log in read])


def read_for_predicting(
    log: "Path | pd.DataFrame", reading: LogOptions, recipe: Recipe, rules: Rules
) -> "EventLog":
    """Only warns of missing names, as a log of open cases may not hold them yet."""
    from forecase.logs import read_log

    read = read_log(log, reading, (*rules.over(recipe.rules).attributes, *recipe.attributes))
    for message in _missing_attributes("The model's attribute", recipe.attributes, [read]):
        logger.warning(message)
    _doubt_rules(rules, [read])
    return read


def _doubt_rules(rules: Rules, logs: Collection["EventLog"]) -> None:
    named = rules.end_activity or rules.reopen_activity or rules.pause_activity
    activities = _activities(logs) if named else set()
    for message in (
        *_missing("--end-activity", rules.end_activity, activities),
        *_missing("--reopen-activity", rules.reopen_activity, activities),
        *_missing("--pause-activity", rules.pause_activity, activities),
        *_missing_attributes("--label or --sla-by", rules.attributes, logs),
    ):
        logger.warning(message)


def _activities(logs: Collection["EventLog"]) -> set[str]:
    """Each by itself, and as ACTIVITY+LIFECYCLE."""
    steps = (log.table[["activity", "lifecycle"]].drop_duplicates().to_numpy() for log in logs)
    return {
        name
        for activity, lifecycle in chain.from_iterable(steps)
        for name in (activity, f"{activity}+{lifecycle}" if lifecycle else activity)
    }


def _missing_attributes(
    flag: str, names: Collection[str], logs: Collection["EventLog"]
) -> Iterator[str]:
    filled = {name for log in logs for name, each in log.attributes.items() if each.ne("").any()}
    unread = {name for log in logs for name in log.unread}
    return _missing(flag, names, {"resource", *filled}, unread)


def _missing(
    flag: str, names: Collection[str], known: set[str], others: Collection[str] = ()
) -> Iterator[str]:
    for name in sorted(set(names) - known):
        advice = did_you_mean(name, {*known, *others}) or "Check its spelling."
        yield f"{flag} {name!r} is not in the log. {advice}"

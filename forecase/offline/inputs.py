"""From the logs that a user names to the events that a model gets, for commands and notebooks."""

import logging
from collections.abc import Collection, Iterator
from itertools import chain, product
from pathlib import Path
from typing import TYPE_CHECKING

from forecase.config.settings import LogOptions, Rules
from forecase.config.targets import ROLES
from forecase.errors import ForecaseError, did_you_mean
from forecase.events.event import Event
from forecase.events.overlap import join_logs
from forecase.events.pseudonyms import key_id_of
from forecase.events.synced import without_notices
from forecase.models.card import Recipe

if TYPE_CHECKING:
    import pandas as pd

    from forecase.logs import EventLog
    from forecase.models.monitor.monitor import Monitor

logger = logging.getLogger(__name__)


def read_events(
    logs: Collection["Path | pd.DataFrame"],
    reading: LogOptions,
    rules: Rules,
    attributes: Collection[str] = (),
) -> list[Event]:
    """The events of all the logs in time order, counted once where the logs overlap."""
    read = [list(_read(log, reading, rules, attributes).events()) for log in logs]
    return without_notices(join_logs(read))


def read_for_training(
    logs: Collection["Path | pd.DataFrame"], reading: LogOptions, recipe: Recipe
) -> list[Event]:
    """Refuses a log in which no case could end, or some target could never start or stop."""
    targets = recipe.rules.targets
    read = [_read(log, reading, recipe.rules, recipe.attributes) for log in logs]
    needed = {"--end-activity": recipe.rules.end_activity} | {
        each.setting(role): getattr(each, role) for each in targets for role in ("start", "stop")
    }
    activities = _activities(read)
    outcomes = [each.partition("=")[2] for each in recipe.outcomes]
    for message in _missing("--outcome", outcomes, activities):
        raise ForecaseError(message)
    for flag, names in needed.items():
        if names and activities.isdisjoint(names):
            raise ForecaseError(next(_missing(flag, names, activities)))
    for message in _missing_attributes("--attribute", recipe.attributes, read):
        raise ForecaseError(message)
    _doubt_rules(recipe.rules, Rules(), read)
    return without_notices(join_logs([list(log.events()) for log in read]))


def read_for_predicting(
    log: "Path | pd.DataFrame", reading: LogOptions, monitor: "Monitor"
) -> "EventLog":
    """Only warns of missing names, as a log of open cases may not hold them yet."""
    monitor.model.card.check_pseudonym_key(key_id_of(reading.pseudonym_key))
    attributes = monitor.model.card.recipe.attributes
    read = _read(log, reading, monitor.rules, attributes)
    for message in _missing_attributes("The model's attribute", attributes, [read]):
        logger.warning(message)
    _doubt_rules(monitor.rules, monitor.model.rules, [read])
    for message in monitor.advice:
        logger.warning(message)
    return read


def read_for_syncing(
    log: Path, reading: LogOptions, rules: Rules, attributes: Collection[str] | None
) -> list[Event]:
    """With all columns, if `attributes` is None. What is sent without one cannot be sent again."""
    from forecase.logs import read_log
    from forecase.logs.columns import normalised

    needed = {*rules.attributes, *(attributes or ())}
    read = read_log(log, reading, None if attributes is None else needed, rules.deadline_column)
    lacking, others = needed - {*read.attributes}, [*read.attributes, *read.unread]
    for name, other in product(lacking, others):
        if normalised(name) == normalised(other):
            raise ForecaseError(
                f"{log} has {other!r} for the attribute {name!r}. Spell them alike."
            )
    for message in _missing_attributes("The attribute", lacking, [read]):
        logger.warning(message)
    return list(read.events())


def _read(
    log: "Path | pd.DataFrame", reading: LogOptions, rules: Rules, attributes: Collection[str]
) -> "EventLog":
    from forecase.logs import read_log

    return read_log(log, reading, (*rules.attributes, *attributes), rules.deadline_column)


def _doubt_rules(rules: Rules, checked: Rules, logs: Collection["EventLog"]) -> None:
    """Names that are also in the `checked` rules were looked for when those were trained with."""

    from forecase.models.sla.targets import Target  # it needs numpy, which `--help` must not load

    def activities(rules: Rules) -> set[tuple[str, str]]:
        roles = ((t.setting(r), getattr(t, r)) for t in rules.targets for r in ROLES)
        named = [("--end-activity", rules.end_activity), *roles]
        return {(flag, name) for flag, names in named for name in names}

    new = sorted(activities(rules) - activities(checked))
    known = _activities(logs) if new else set()
    messages = [message for flag, name in new for message in _missing(flag, [name], known)]
    new_attributes = set(rules.attributes) - set(checked.attributes)
    messages += _missing_attributes("The rules' attribute", new_attributes, logs)
    for target in map(Target, rules.targets):
        messages += target.doubts({name: _values(name, logs) for name in target.attributes})
    for message in messages:
        logger.warning(message)


def _values(attribute: str, logs: Collection["EventLog"]) -> set[str]:
    tables = (log.table if attribute == "resource" else log.attributes for log in logs)
    return {value for each in tables if attribute in each for value in each[attribute].unique()}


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

"""The report of a log: its record, outlook and most urgent cases, as one page or as JSON."""

from datetime import datetime

import msgspec
from msgspec.structs import asdict

from forecase.events.event import to_datetime
from forecase.offline.desk import LogRun
from forecase.reporting.query import Query
from forecase.reporting.rendering import templates
from forecase.reporting.rules import describe_rules

LISTED_CASES = 20
MAX_WEEKS = 26  # a longer record is shown by month


class Extent(msgspec.Struct):
    """What the log holds up to the report's time."""

    cases: int
    events: int
    first_event: datetime
    last_event: datetime
    trained_on_cases: int


class Report:
    """`query` may narrow it to a target, some labels or some months."""

    def __init__(self, run: LogRun, query: Query, ticket_url: str | None) -> None:
        self._desk, self._query, cases = run.desk(ticket_url), query, run.states.values()
        self.record, self.outlook = self._desk.record(query), self._desk.outlook(query)
        self.extent = Extent(
            len(cases),
            sum(each.position for each in cases),
            to_datetime(min((each.start for each in cases), default=run.as_of)),
            to_datetime(max((each.time for each in cases), default=run.as_of)),
            sum(run.monitor.model.knows({key: case.start for key, case in run.states.items()})),
        )

    def as_json(self) -> dict[str, object]:
        monitor = self._desk.monitor
        return {
            "as_of": self._desk.as_of,
            "model": monitor.model.card.version,
            "log": self.extent,
            "rules": {name: dict(own) for name, own in describe_rules(monitor.rules).items()},
            **asdict(self.record),
            "outlook": self.outlook,
        }

    def as_html(self, log_name: str) -> str:
        desk, listed = self._desk, self._desk.work_list(self._query)
        weeks = max((len(each.by_week) for each in self.record.targets.values()), default=0)
        page = templates().get_template("report.html")
        return page.render(
            vars(self),
            log_name=log_name,
            desk=desk,
            monitor=desk.monitor,
            query=self._query,
            by=self._query["by"] or ("week" if weeks <= MAX_WEEKS else "month"),
            listed=listed,
            rows=desk.page(listed, size=LISTED_CASES),
        )

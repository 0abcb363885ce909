"""The home page: how many cases will be late, where in the process, whose, and the trend."""

from grafana_foundation_sdk.builders import bargauge, dashboard, stat
from grafana_foundation_sdk.models.dashboard import (
    Dashboard,
    DashboardLinkType,
    DynamicConfigValue,
)

from .frame import assemble, chosen, link, text_variable
from .panels import bars, figure, fixed, trend

# One worker of a process exports these, so their sums count no case twice.
OPEN, AT_RISK, OVERDUE, PAUSED = (
    chosen(f"forecase_cases_{each}") for each in ("open", "at_risk", "overdue", "paused")
)
ALERTS = chosen("forecase_alerts_total")
COLOURS = {"Open": "blue", "At risk": "orange", "Overdue": "red", "Paused": "gray"}
STATUSES = {"At risk": "at_risk", "Overdue": "overdue"}
HORIZONS = {"today": "today", "week": "this week"}
RANGE = "The count of breaches should be within these two 8 times in 10."
BY = {"label": "team or label", "target": "target"}
GROUPS = {
    "activity": ("last activity", "Where in the process the cases wait."),
    "label": ("team or label", "By the values of the fields named with --label."),
}


def deadline_risk() -> Dashboard:
    counts = {
        "Open": f"sum({OPEN})",
        "At risk": f"sum({AT_RISK})",
        "Overdue": f"sum({OVERDUE})",
        "Paused": f"sum({PAUSED})",
    }
    over_time = trend("Cases over time", "Open includes the others.", "short", counts)
    for name, colour in COLOURS.items():
        over_time.override_by_name(name, [DynamicConfigValue("color", fixed(colour).build())])
    panels = [
        figure("Open", "Cases being watched.", counts["Open"], COLOURS["Open"]).data_links(
            [_cases("")]
        ),
        figure(
            "At risk",
            "Likely to miss a deadline that is still ahead.",
            counts["At risk"],
            COLOURS["At risk"],
        ).data_links([_cases("?status=at_risk")]),
        figure(
            "Overdue", "Still open, and past their deadline.", counts["Overdue"], COLOURS["Overdue"]
        ).data_links([_cases("?status=overdue")]),
        figure(
            "At risk or overdue",
            "As a share of the open cases.",
            f"sum({AT_RISK} + {OVERDUE}) / clamp_min(sum({OPEN}), 1)",
        )
        .unit("percentunit")
        .decimals(0),
        *(_expected(name, within) for within, name in HORIZONS.items()),
        figure("This week, at the least", RANGE, _bound("low")).decimals(0),
        figure("This week, at the most", RANGE, _bound("high")).decimals(0),
        *(_expected_by(group, label) for label, group in BY.items()),
        *(_breakdown("At risk", "at_risk", label) for label in GROUPS),
        *(_breakdown("Overdue", "overdue", label) for label in GROUPS),
        *(_by_target(name, status) for name, status in STATUSES.items()),
        over_time,
        trend(
            "At risk or overdue, by team or label",
            GROUPS["label"][1],
            "short",
            {"{{label}}": f"sum by (label) ({AT_RISK} + {OVERDUE} and {OPEN} > 0)"},
        ),
        trend(
            "Alerts in the hour before",
            "Targets that became at risk, missed their deadline or recovered.",
            "short",
            {"{{target}} {{kind}}": f"sum by (target, kind) (increase({ALERTS}[1h]))"},
        ),
        trend(
            "Share met in the day before",
            "Of the clocks that stopped. The page's record has the exact counts.",
            "percentunit",
            {"{{target}}": f"{_net('met')} / ({_net('met')} + {_net('missed')} > 0)"},
        ).span(24),
    ]
    page = text_variable("cases_url", "Cases page", "http://127.0.0.1:8066")
    return assemble("Deadline risk", panels, [page], [_cases("")])


def _expected(name: str, within: str) -> stat.Panel:
    about = "Among the open cases that are not yet overdue."
    query = f"sum({chosen('forecase_breaches_expected', within=within)})"
    panel = figure(f"Breaches expected {name}", about, query, COLOURS["At risk"])
    return panel.decimals(0).data_links([_cases("outlook")])


def _expected_by(group: str, label: str) -> bargauge.Panel:
    title, query = (
        f"Breaches expected this week, by {group}",
        chosen("forecase_breaches_expected", within="week"),
    )
    return bars(title, "Up to the end of Sunday.", query, label, COLOURS["At risk"]).decimals(1)


def _bound(bound: str) -> str:
    return f"sum({chosen('forecase_breaches_range', within='week', bound=bound)})"


def _net(result: str) -> str:
    """The results of a day, less those that were taken back."""
    added, withdrawn = (
        f"sum by (target) (increase({chosen(f'forecase_{each}_total', result=result)}[1d]))"
        for each in ("results", "withdrawn_results")
    )
    return f"({added} - {withdrawn})"


def _breakdown(name: str, status: str, label: str) -> bargauge.Panel:
    group, about = GROUPS[label]
    query = chosen(f"forecase_cases_{status}")
    listing = _cases(f"?status={status}&{label}=${{__field.labels.{label}:percentencode}}")
    about += " Click a bar to list its cases."
    return bars(f"{name}, by {group}", about, query, label, COLOURS[name]).data_links([listing])


def _by_target(name: str, status: str) -> bargauge.Panel:
    about = "Each open SLA target counts, so a case may be in several bars."
    query = chosen("forecase_targets_open", status=status)
    return bars(f"{name}, by target", about, query, "target", COLOURS[name])


def _cases(query: str) -> dashboard.DashboardLink:
    return (
        link("List the cases", DashboardLinkType.LINK)
        .icon("external link")
        .url("${cases_url:raw}/" + query)
        .target_blank(True)
    )

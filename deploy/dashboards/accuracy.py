"""Live error by model version, beside the lookup table's and the held-out one, and drift."""

from grafana_foundation_sdk.builders import timeseries
from grafana_foundation_sdk.models.dashboard import Dashboard, DynamicConfigValue

from .frame import assemble, chosen, text_variable
from .panels import note, trend

HOW_TO_READ = """\
A prediction is scored when its answer arrives, under the model version that made it. Lower is \
better. **Lookup** is a table of what usually follows the last activity, scored on the same \
predictions. **Held out** is the version's error in training, on cases that it did not learn from.

**Short cases finish first**, which flatters a new model's remaining time. Until its long cases \
have ended too, compare it with its own lookup line, and not with an older version or the held-out \
figure.
"""
DASHES = {"/^(lookup|constant) .*/": [10, 10], "/^held out .*/": [2, 6]}


def accuracy() -> Dashboard:
    events = f"(sum({_increase('forecase_events_total')}) > 0)"
    scored = _increase("forecase_scored_predictions_total")
    trained = chosen("forecase_model_trained_timestamp_seconds")
    panels = [
        note(HOW_TO_READ),
        _errors("Next activity", "The share that were wrong.", "next_activity"),
        _errors("Time to the next event", "Mean absolute error of p50.", "next_time"),
        _errors(
            "Remaining time",
            "Mean absolute error of p50, for one prediction of each case that has ended.",
            "remaining_time",
        ),
        _risk().span(24),
        trend(
            "Drift: error against the lookup table's",
            "Above 100%, the table does better than the model.",
            "percentunit",
            {
                f"{task}, {{{{model}}}}": (
                    f"{_total_error(task, 'model')} / ({_total_error(task, 'lookup')} > 0)"
                )
                for task in ("next_activity", "next_time", "remaining_time")
            },
        ),
        trend(
            "Drift: events with a name new to the model",
            "They still get a prediction. Retraining learns the names.",
            "percentunit",
            {
                name: f"sum({_increase(f'forecase_unseen_{name}_total')}) / {events}"
                for name in ("activities", "resources")
            },
        ),
        trend(
            "Drift: cases first seen midway",
            "Usual after a first start. Later, it means lost events or a new way to open a case.",
            "short",
            {"cases": f"sum({_increase('forecase_partial_cases_total')})"},
        ),
        trend(
            "Predictions scored",
            "The number of answers behind each point above. A few dozen say little.",
            "short",
            {"{{task}}, {{model}}": f"sum by (model, task) ({scored}) > 0"},
        ).span(12),
        trend(
            "Age of the model in use",
            "It drops when a challenger is promoted.",
            "s",
            {"{{model}}": f"time() - max by (model) ({trained})"},
        ).span(12),
    ]
    return assemble("Accuracy", panels, [text_variable("window", "Averaged over", "1h")])


def _errors(title: str, about: str, task: str) -> timeseries.Panel:
    if task == "next_activity":
        unit, held_out = "percentunit", chosen("forecase_held_out_wrong_ratio")
    else:
        unit, held_out = "s", chosen("forecase_held_out_error_seconds", task=task)
    scored = f"(sum by (model) ({_increase('forecase_scored_predictions_total', task=task)}) > 0)"
    queries = {
        "model {{model}}": f"{_total_error(task, 'model')} / {scored}",
        "lookup {{model}}": f"{_total_error(task, 'lookup')} / {scored}",
        "held out {{model}}": f"max by (model) ({held_out})",
    }
    return _with_dashes(trend(title, about, unit, queries))


def _risk() -> timeseries.Panel:
    def total(counter: str, **labels: str) -> str:
        return f"sum by (target) ({_increase(f'forecase_{counter}_total', **labels)})"

    scored = f"({total('scored_risks')} > 0)"
    missed = f"({total('scored_risks', result='missed')} / {scored})"
    queries = {
        "model {{target}}": f"{total('risk_squared_error')} / {scored}",
        "constant {{target}}": f"{missed} * (1 - {missed})",
        "held out {{target}}": f"max by (target) ({chosen('forecase_held_out_risk_brier')})",
    }
    about = "Each event's risk against the result. Constant is the best that one fixed risk can do."
    return _with_dashes(trend("Deadline risk: Brier score", about, "short", queries))


def _with_dashes(panel: timeseries.Panel) -> timeseries.Panel:
    for legend, dash in DASHES.items():
        style = DynamicConfigValue("custom.lineStyle", {"fill": "dash", "dash": dash})
        panel.override_by_regexp(legend, [style])
    return panel


def _total_error(task: str, predictor: str) -> str:
    if task == "next_activity":
        errors = _increase("forecase_wrong_activities_total", predictor=predictor)
    else:
        errors = _increase("forecase_error_seconds_total", task=task, predictor=predictor)
    return f"sum by (model) ({errors})"


def _increase(counter: str, **labels: str) -> str:
    return f"increase({chosen(counter, **labels)}[$window])"

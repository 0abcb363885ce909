"""Writes each table into the page, between `<!-- NAME -->` and `<!-- end -->`."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.accuracy.contenders import ABLATIONS, OFFERED
from benchmarks.accuracy.figures import ACCURACY, BRIER, NEXT_TIME, PINBALL, REMAINING, Figures
from benchmarks.accuracy.published import PUBLISHED
from benchmarks.accuracy.running import Result

RIVALS = ("default", "LightGBM")
TITLES = {ACCURACY: "next activity", NEXT_TIME: "next time", REMAINING: "remaining", BRIER: "Brier"}
LIVE_TITLES = {
    **{e: TITLES[e] for e in (ACCURACY, NEXT_TIME, REMAINING)},
    PINBALL: "pinball",
    BRIER: "Brier",
}
COSTS = {"training_seconds": "training, s", "microseconds_an_event": "µs an event"}
_TABLE = re.compile(r"<!-- (?P<name>[\w ]+) -->\n.*?<!-- end -->", re.DOTALL)


def write_tables(results: Sequence[Result], page: Path) -> None:
    """A page that does not exist gets all the tables, and nothing else."""
    tables = _tables(*(Figures(results, each) for each in ("live", "latest", "fold")))
    blank = "".join(f"## {name}\n\n<!-- {name} -->\n<!-- end -->\n\n" for name in tables)
    text = page.read_text(encoding="utf-8") if page.exists() else blank

    def fill(found: re.Match[str]) -> str:
        return f"<!-- {found['name']} -->\n{_markdown(tables[found['name']])}<!-- end -->"

    page.write_text(_TABLE.sub(fill, text), encoding="utf-8")


def _tables(live: Figures, latest: Figures, folds: Figures) -> dict[str, pd.DataFrame]:
    cqrnn = ("cqrnn --paper", "clusters by prefix", "clusters by whole trace", *ABLATIONS)
    ssmf = ("ssmf --paper", "SVR alone", "LSTM alone")
    return {
        "summary": _summary(live),
        "live": _live(live),
        "published": _published(latest, folds),
        "models": _models(folds),
        "cgan": latest.of(NEXT_TIME, "cgan --paper"),
        "remaining": pd.concat([folds.of(REMAINING, *each).T for each in (cqrnn, ssmf)], sort=True),
        "xlnet": 100 * folds.of(ACCURACY, "xlnet --paper", "LSTM alone"),
    }


def _ratios(live: Figures) -> pd.DataFrame:
    return pd.DataFrame({title: live.ratios(measure) for measure, title in LIVE_TITLES.items()})


def _summary(live: Figures) -> pd.DataFrame:
    ratios = _ratios(live)
    has_attributes = ratios.index.astype(str).str.endswith("+attributes")
    plain = ratios[~has_attributes]
    groups = {
        "without attributes": plain,
        "the same but env_permit": plain.drop("env_permit", errors="ignore"),
        "with attributes": ratios[has_attributes],
    }
    means = {f"{name}, {len(e)} logs": np.exp(np.log(e).mean()) for name, e in groups.items()}
    return pd.DataFrame(means | {"worst of all": ratios.max()}).T.map("{:.3f}".format)


def _live(live: Figures) -> pd.DataFrame:
    own = {
        "80% coverage": (100 * live.one("coverage_of_all")).round(),
        "calibration error": live.one("risk_calibration_error").round(3),
        "remaining, days": _joined(live.of(REMAINING, *RIVALS).round(2)),
        "training, s": _joined(live.of("training_seconds", *RIVALS).round()),
    }
    return _ratios(live).map("{:.2f}".format).assign(**own)


def _published(latest: Figures, folds: Figures) -> pd.DataFrame:
    """The default's figure, and after it those that others report."""
    zero, inner = latest.one("always_zero_mae_days"), latest.one("remaining_mae_inner_days")
    columns = {
        "latest, next time: thesis / always 0": (
            latest.one(NEXT_TIME),
            PUBLISHED["thesis_next_time"],
            zero,
        ),
        "latest, inner remaining": (inner, PUBLISHED["latest_inner_remaining"]),
        "fold, next activity %": (100 * folds.one(ACCURACY), 100 * PUBLISHED["folds_accuracy"]),
        "fold, next time": (folds.one(NEXT_TIME), PUBLISHED["folds_next_time"]),
    }
    return pd.DataFrame(
        {
            title: _joined(pd.concat(each, axis=1).reindex(zero.index))
            for title, each in columns.items()
        }
    )


def _models(figures: Figures) -> pd.DataFrame:
    """A row for each model, on each log that all of them have run."""
    columns = {
        title: figures.of(measure, *OFFERED).stack() for measure, title in (TITLES | COSTS).items()
    }
    table = pd.DataFrame(columns)
    table[TITLES[ACCURACY]] *= 100
    return table.set_axis([f"{log}: `{name}`" for log, name in table.index])


def _joined(table: pd.DataFrame) -> pd.Series:
    """Each row's figures as one cell."""
    return pd.Series([" / ".join(map(_cell, row)) for row in table.to_numpy()], table.index)


def _cell(value: float | str) -> str:
    return value if isinstance(value, str) else "-" if pd.isna(value) else f"{value:.4g}"


def _markdown(table: pd.DataFrame) -> str:
    rows = [
        ["", *table.columns],
        ["---", *["--:"] * len(table.columns)],
        *([name, *map(_cell, values)] for name, *values in table.itertuples()),
    ]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)

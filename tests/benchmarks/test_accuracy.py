from functools import partial

import pytest
from click.testing import CliRunner

from benchmarks.accuracy import contenders
from benchmarks.accuracy.__main__ import HERE, main
from benchmarks.accuracy.cuts import FOLDS, Cut
from benchmarks.accuracy.running import read_results
from benchmarks.accuracy.tables import write_tables
from forecase.events.event import to_datetime
from forecase.simulation import simulate
from forecase.train.pipeline import train_model
from forecase.train.presets import TrainingConfig

EVENTS = simulate(100)


def cases(events):
    return {event.case_id for event in events}


def test_each_case_is_tested_in_one_fold_and_never_trained_on_there():
    cuts = [Cut(EVENTS, f"fold{number}") for number in range(FOLDS)]
    assert sum(len(cut.test) for cut in cuts) == len(EVENTS)
    assert all(cases(cut.history) == cases(EVENTS) - cases(cut.test) for cut in cuts)
    assert cases(Cut(EVENTS, "latest").test) == {f"T-{number}" for number in range(81, 101)}


def test_a_run_writes_its_tables_and_resumes(tmp_path, monkeypatch):
    brief = partial(train_model, config=TrainingConfig(32, max_rounds=1))
    monkeypatch.setattr(contenders, "train_model", brief)
    (folder := tmp_path / "logs").mkdir()
    rows = [f"{each.case_id},{each.activity},{to_datetime(each.time)}" for each in EVENTS]
    (folder / "desk.csv").write_text("\n".join(["case_id,activity,timestamp", *rows]))
    results, page = tmp_path / "results.jsonl", tmp_path / "page.md"

    def run(*names, split="live"):
        options = [f"--results={results}", f"--page={page}", f"--split={split}"]
        options += [f"--contender={name}" for name in names]
        assert CliRunner().invoke(main, [str(folder), *options]).exit_code == 0
        return read_results(results)

    (first,) = run("LightGBM", split="latest")
    kept, ours, rival, _ = run("default", "LightGBM", "lookup")
    run("LightGBM", "SVR alone", "clusters by whole trace", split="latest")
    assert kept == first
    assert len(read_results(results)) == 6
    assert first.scores["next_activity_accuracy"] == pytest.approx(0.8, abs=0.1)
    figures = (round(each.scores["remaining_mae_days"], 2) for each in (ours, rival))
    assert "| {:.4g} / {:.4g} |".format(*figures) in page.read_text()


def test_the_page_shows_the_stored_results(tmp_path):
    text = (HERE.parents[1] / "docs" / "accuracy.md").read_text(encoding="utf-8")
    (copy := tmp_path / "accuracy.md").write_text(text, encoding="utf-8")
    write_tables(read_results(HERE / "results.jsonl"), copy)
    assert copy.read_text(encoding="utf-8") == text

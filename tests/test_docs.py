import re
import shlex
from pathlib import Path

import pytest

from tests.support.commands import succeed

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readmes_first_steps_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    log = succeed("simulate", "--cases", 60).stdout
    Path("tickets.csv").write_text(log)
    (block,) = re.findall(r"```sh\n(forecase init.*?)```", (ROOT / "README.md").read_text(), re.S)
    for line in block.splitlines():
        output = succeed(*shlex.split(line, comments=True)[1:]).stdout
    _, met, missed, *_ = output.splitlines()[1].split()
    assert log.count(",Close,") <= int(met) + int(missed) <= log.count(",Resolve,")
    assert f"{met} of {int(met) + int(missed)}" in Path("report.html").read_text()

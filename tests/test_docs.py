"""The docs' examples run, their tables are current, and their links lead somewhere."""

import re
import shlex

import pytest
from matplotlib import pyplot

from tests.helpers import ROOT, cli
from tests.reference import refreshed

PAGES = [ROOT / "README.md", ROOT / "deploy/README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_the_tutorial_and_the_cookbook(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    commands = "".join(blocks("docs/tutorial.md", "sh")).replace("\\\n", "").splitlines()
    assert len(commands) > 10
    for command in commands:
        result = cli(*shlex.split(command)[1:])
        assert result.code == 0, (command, result.err)
    names = {}
    for block in blocks("docs/cookbook.md", "python") + blocks("README.md", "python"):
        exec(block, names)
    pyplot.close("all")
    assert (
        set(names["best"].values) == {names["table"].index[0]} == {names["ds"]["model"].values[0]}
    )
    assert names["series"]["hole_area"].between(5e11, 9e11).all()
    assert (names["height"] == 2.5).all()
    assert names["sound"].sizes["time"] == 6
    assert names["passages"].index.str.startswith("CH20200301").sum() == 4
    assert names["ranked"]["rank"].values.tolist() == list(range(1, 13))
    assert names["tighter"].sum().compute() < names["ds"]["hole_mask"].sum().compute()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_tables_are_current_and_links_exist(page):
    text = page.read_text()
    assert refreshed(text) == text, "run `python -m tests.reference`"
    for target in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / target).exists(), target

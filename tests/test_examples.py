"""The examples, and the Python in the manual, run as written."""

import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
EXPECTED = {
    "infection_test.py": ["EER 0.182", "gain from knowing the costs", "Guarantee recall >= 0.9"],
    "face_unlock.py": ["EER 5.5", "Guarantee fpr <= 0.001"],
    "credit.py": ["missing an amount of"],
    "labelling_loop.py": ["  75 labels: flag from", "With all 3,000 labels"],
    "monthly_watch.py": ["sep: ", "The scores have shifted"],
    "sign_in.py": ["Escalating"],
    "bank.py": ["Decision: flag when score >= 0.15", "AUC 0.7"],
    "churn.py": [
        "2.0647",
        "0.10867",
        "0.4359",
        "950.308",
        "4.2222",
        "0.02692",
        "0.23047",
        "952.628",
    ],
}
MANUAL = runpy.run_path(str(ROOT / "docs/execute.py"))
TEXTS = {
    page: page.read_text("utf-8") for page in sorted([ROOT / "README.md", *ROOT.glob("docs/*.md")])
}
CALLS_THE_STACK = re.compile(r"^import (arviz|pymc)", re.MULTILINE)
PAGES = [
    pytest.param(page, marks=[] if CALLS_THE_STACK.search(text) else [pytest.mark.one_stack])
    for page, text in TEXTS.items()
    if "```python" in text
]
NUMBER = re.compile(r"-?\d[\d,]*\.?\d*(?:e[-+]?\d+)?")


def numbers_in(text):
    return [float(number.replace(",", "")) for number in NUMBER.findall(text)]


@pytest.mark.slow
@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_example(script, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(script), run_name="__main__")
    output = capsys.readouterr().out
    for figure in EXPECTED[script.name]:
        assert figure in output


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_page_shows_what_its_code_prints(page, tmp_path):
    shown = page.read_text("utf-8")
    fresh = MANUAL["executed"](shown, tmp_path)
    assert NUMBER.sub("#", fresh).split() == NUMBER.sub("#", shown).split()
    # The last digit may differ between machines.
    assert numbers_in(fresh) == pytest.approx(numbers_in(shown), rel=0.02, abs=0.002)

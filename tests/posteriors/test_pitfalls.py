"""Small traps with exact answers, and mistakes with the words that their messages need."""

import json
from pathlib import Path

import pytest

import fullcond as fc
from support.moments import assert_moments

CASES = {case["name"]: case for case in json.loads(Path(__file__).with_name("pitfalls.json").read_text())}
TRAPS = [name for name, case in CASES.items() if "params" in case["expect"]]


@pytest.mark.parametrize(
    ("name", "plan"),
    # Node by node, an intercept and a slope on uncentred years hardly move: that is what this case is about.
    [
        (name, plan)
        for name in TRAPS
        for plan in ("textbook", "auto")
        if (name, plan) != ("uncentred_years", "textbook")
    ],
)
def test_trap(name, plan):
    case = CASES[name]
    fit = fc.Model.from_bugs(case["model"], case["data"]).sample(10_000, seed=1, plan=plan, cores=1)
    for node, exact in case["expect"]["params"].items():
        assert_moments(fit[node], exact["mean"], exact["sd"], node)


@pytest.mark.parametrize("name", [name for name in CASES if name not in TRAPS])
def test_mistake(name):
    case = CASES[name]
    with pytest.raises(fc.FullcondError) as caught:
        fc.Model.from_bugs(case["model"], case["data"])
    for word in case["expect"]["error_mentions"]:
        assert word.lower() in str(caught.value).lower()

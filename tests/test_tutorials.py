"""The tutorials run as plain scripts."""

import runpy
from pathlib import Path

import pytest

TUTORIALS = Path(__file__).parent.parent / "tutorials"


def test_the_sampler_by_hand_agrees_with_the_engine(capsys):
    names = runpy.run_path(str(TUTORIALS / "01_normal_by_hand.py"))
    assert names["by_hand"].mean() == pytest.approx(names["fit"]["mu"].mean(), abs=0.25)  # five standard errors
    assert "Not right" in capsys.readouterr().out

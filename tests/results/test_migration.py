"""Fits in version 1 of the format open with the values that the release which wrote them computed."""

import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fullcond as fc
from fullcond.extension import HAS_RUST

FOLDER = Path(__file__).with_name("version-1")
EXPECTED = json.loads((FOLDER / "expected.json").read_text())
NEW_ROWS = {"age": ["18-34", "<18"], "town": ["t1", "Øst"], "x": [48.0, 55.0], "y": [0.0, 1.0]}


@pytest.fixture(params=[name for name in EXPECTED if HAS_RUST or name != "data-block"])
def name(request):
    return request.param


def test_draws_labels_and_computed_nodes_are_the_same_also_when_saved_again(name, tmp_path):
    expected, old = EXPECTED[name], fc.load(FOLDER / f"{name}.fit")
    old.save(tmp_path / "fit")
    for fit in (old, fc.load(tmp_path / "fit")):
        assert list(fit.summary().index) == expected["names"]
        assert {node: fit.labels(node) for node in expected["labels"]} == expected["labels"]
        for node, values in expected["nodes"].items():
            if fit is old or node not in fit.model.data.arrays:  # data that were never read are not saved again
                assert_allclose(fit[node][:, -1], values, rtol=1e-12, err_msg=node)
        if "fixef" in expected:
            assert fit.fixef()["mean"].to_dict() == pytest.approx(expected["fixef"])
            for column, effects in expected["ranef"].items():
                assert fit.ranef()["town"][column].to_dict() == pytest.approx(effects)
            assert_allclose(fit.predict(pd.DataFrame(NEW_ROWS), names="mu")["mu"][:, -1], expected["new mu"])


def test_it_can_be_printed_and_extended(name):
    fit = fc.load(FOLDER / f"{name}.fit")
    longer = fit.extend(2, cores=1)
    assert "2 chains of 6 draws" in str(longer)
    assert np.array_equal(longer.posterior.draws.values[:, :4], fit.posterior.draws.values)


@pytest.mark.parametrize("name", ["slopes", "labels"])
def test_saving_again_drops_what_the_model_never_read(name, tmp_path):
    def header(path):
        with zipfile.ZipFile(path) as archive:
            return archive.read("fit.json").decode()

    fc.load(FOLDER / f"{name}.fit").save(tmp_path / "fit")
    for private in ("example.org", "mail"):
        assert private in header(FOLDER / f"{name}.fit")
        assert private not in header(tmp_path / "fit")


def test_a_kept_deviance_that_left_out_censored_rows_is_not_continued_with_one_that_counts_them():
    old = fc.load(FOLDER / "kept-deviance.fit")
    with pytest.raises(fc.FullcondError, match="counts differently"):
        old.extend(2, cores=1)
    again = old.model.sample(4, warmup=20, thin=2, seed=1, cores=1, keep=["m", "deviance"])
    assert pickle.loads(pickle.dumps(again)).extend(2, cores=1).draws == 6

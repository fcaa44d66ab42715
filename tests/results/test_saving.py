"""Saving, loading, extending, and the formats of other tools."""

import json
import pickle
import shutil
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fullcond as fc
from fullcond import load
from fullcond.results.io import archive
from fullcond.results.io.arviz_bridge import import_arviz
from fullcond.results.io.exports import write_csv

VERSION_1 = Path(__file__).with_name("version-1.fit")


def rewritten(source, target, change):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(name, old.read(name)))
    return target


@pytest.mark.parametrize(
    "options",
    [{}, {"plan": "textbook", "thin": 2}, {"plan": "nuts"}, {"engine": "numpy"}, {"keep": ["deviance", "beta"]}],
)
def test_extending_equals_an_unbroken_run_also_after_loading(marriages, tmp_path, options):
    whole = marriages.sample(30, warmup=100, seed=1, **options)
    part = marriages.sample(10, warmup=100, seed=1, **options)
    part.save(tmp_path / "a.b")
    for start in (part, part, load(tmp_path / "a.b"), pickle.loads(pickle.dumps(part))):
        longer = start.extend(20)
        assert longer.to_frame().equals(whole.to_frame())
        assert str(longer) == str(whole)
    assert part.draws == 10
    assert [path.name for path in tmp_path.iterdir()] == ["a.b"]


def test_extending_until_convergence(marriages):
    short = marriages.sample(100, seed=1, plan="textbook")
    longer = short.extend()
    assert (short.converged, longer.converged) == (False, True)
    assert longer.summary()["ess_bulk"].min() >= 1000


def test_a_loaded_fit_is_whole(groups_fit, tmp_path):
    groups_fit.save(tmp_path / "fit")
    loaded = load(str(tmp_path / "fit"))
    assert str(loaded) == str(groups_fit)
    assert str(loaded.plan) == str(groups_fit.plan)
    assert (loaded.predict()["y"] == groups_fit.predict()["y"]).all()


def test_a_formulas_fit_keeps_its_terms(tmp_path):
    rows = pd.DataFrame({"x": [1, 2, 3, 4, 5, 6], "g": list("aabbcc"), "y": [1, 3, 2, 5, 4, 7]})
    fit = fc.Model.from_formula("y ~ x + (1 | g)", rows).sample(50, seed=1)
    fit.save(tmp_path / "fit")
    assert load(tmp_path / "fit").fixef().equals(fit.fixef())
    assert load(tmp_path / "fit").predict({"x": [7], "g": ["d"]})["y"].shape == (4, 50, 1)


def test_a_file_of_version_1_opens():
    fit = load(VERSION_1)
    assert (fit.chains, fit.draws, fit.seed, fit.thin) == (2, 50, 1, 2)
    with zipfile.ZipFile(VERSION_1) as raw:
        draws = np.load(raw.open(json.loads(raw.read("fit.json"))["draws"]["$array"]))
    assert (fit["theta"] == draws[..., 2:]).all()
    assert "theta[8] H" in str(fit)
    assert fit.dic().mean_deviance == pytest.approx(60.351587)
    assert (fit.extend(10)["mu"][:, :50] == fit["mu"]).all()


def test_chains_that_cannot_be_restored_warm_up_again_and_say_so(marriages_fit, tmp_path):
    marriages_fit.save(tmp_path / "fit")
    other = rewritten(
        tmp_path / "fit", tmp_path / "other", lambda name, old: b"other" if name.endswith(".bin") else old
    )
    fit = load(other)
    assert str(fit) == str(marriages_fit)
    longer = fit.extend(1000)
    assert longer.converged
    assert "After draw 1,000 the chains warmed up again" in str(longer)


def test_an_edited_plan_goes_on_exactly_until_it_is_saved(marriages, tmp_path):
    plan = marriages.plan("textbook").replace("beta", "slice")
    fit = marriages.sample(10, plan=plan, seed=1)
    assert (fit.extend(10)["beta"] == marriages.sample(20, plan=plan, seed=1)["beta"]).all()
    fit.save(tmp_path / "fit")
    assert "warmed up again" in str(load(tmp_path / "fit").extend(10))


def test_a_newer_file_asks_for_an_upgrade(tmp_path):
    newer = rewritten(VERSION_1, tmp_path / "newer", lambda _, old: old.replace(b'"version": 1', b'"version": 99'))
    with pytest.raises(fc.FullcondError, match="newer fullcond"):
        load(newer)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(share=st.floats(0, 0.999), is_cut=st.booleans())
def test_damage_is_reported_or_harmless(tmp_path_factory, share, is_cut):
    content, path = bytearray(VERSION_1.read_bytes()), tmp_path_factory.mktemp("damaged") / "fit"
    content[int(share * len(content))] ^= 0x55
    path.write_bytes(content[: int(share * len(content))] if is_cut else content)
    try:
        outcome = load(path).to_frame().equals(load(VERSION_1).to_frame())
    except fc.FullcondError as error:
        outcome = "cut short or damaged" in str(error)
    assert outcome


def test_a_failed_save_leaves_the_old_file(marriages_fit, tmp_path, monkeypatch):
    def run_out_of_space(stream, *contents):
        stream.write(b"half")
        raise OSError(28, "No space left on device")

    (tmp_path / "fit").write_text("old")
    monkeypatch.setattr(archive, "write", run_out_of_space)
    with pytest.raises(fc.FullcondError, match="No space"):
        marriages_fit.save(tmp_path / "fit")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
    with pytest.raises(fc.FullcondError, match="no folder"):
        marriages_fit.save(tmp_path / "missing" / "fit")


def test_csv_keeps_every_digit_and_holds_no_spreadsheet_formula(groups_fit, tmp_path):
    groups_fit.to_csv(tmp_path / "draws.csv", ["B[2,1]", "-sigma"])
    table = pd.read_csv(tmp_path / "draws.csv", converters={"B[2,1]": float})
    assert list(table) == ["chain", "draw", "B[2,1]", "'-sigma"]
    assert (table["B[2,1]"] == groups_fit["B[2,1]"].ravel()).all()
    write_csv(pd.DataFrame({"label": ["=1+1"], "mean": [-1.0]}, ["a"]), tmp_path / "table.csv")
    assert (tmp_path / "table.csv").read_text() == ",label,mean\na,'=1+1,-1.0\n"


def test_csv_of_the_draws_is_the_frame_with_its_gaps_and_infinities(groups_fit, tmp_path):
    names = ["B", "sqrt(B[1,1] - B[2,2] - 9e9)", "1 / (sigma < 0)", "sigma * 1e-300", "sigma * 1e20"]
    groups_fit.to_csv(tmp_path / "draws.csv", names)
    table = pd.read_csv(
        tmp_path / "draws.csv", index_col=[0, 1], dtype=dict.fromkeys(groups_fit.to_frame(names), str)
    ).map(float)
    pd.testing.assert_frame_equal(table, groups_fit.to_frame(names), check_exact=True)
    assert ",NA,inf," in (tmp_path / "draws.csv").read_text()


def test_coda_files(marriages, tmp_path):
    fit = marriages.sample(5, warmup=10, thin=2, chains=2, seed=1)
    fit.to_coda(tmp_path, ["alpha", "beta * 2"])
    assert (tmp_path / "CODAindex.txt").read_text() == "alpha 1 5\nbeta*2 6 10\n"
    lines = np.loadtxt(tmp_path / "CODAchain2.txt")
    assert lines[:, 0].tolist() == [12, 14, 16, 18, 20] * 2
    assert (lines[:, 1] == np.append(fit["alpha"][1], 2 * fit["beta"][1])).all()


def test_r_reads_the_coda_files(marriages_fit, tmp_path):
    if (
        not shutil.which("Rscript")
        or subprocess.run(["Rscript", "-e", "library(coda)"], capture_output=True).returncode
    ):
        pytest.skip("R's coda is not installed")
    marriages_fit.to_coda(tmp_path)
    script = (
        'x <- coda::read.coda("CODAchain3.txt", "CODAindex.txt", quiet=TRUE); cat(mean(x[, "lambda[2]"]), start(x))'
    )
    printed = subprocess.run(["Rscript", "-e", script], cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert list(map(float, printed.split())) == pytest.approx([marriages_fit["lambda[2]"][2].mean(), 1001])


def test_arviz_gets_labels_likelihood_and_predictions(groups_fit):
    data = groups_fit.to_arviz()
    assert (data.posterior["B"].sel(B_dim_0="g3", B_dim_1=2).values == groups_fit["B[3,2]"]).all()
    np.testing.assert_array_equal(data.log_likelihood["y"], groups_fit.log_likelihood())
    errors = (data.posterior_predictive["y"].values - groups_fit["mu"]) / groups_fit["sigma"][..., None]
    assert errors[..., :-1].std() == pytest.approx(1, abs=0.01)  # the last row's group is drawn afresh
    assert (data.observed_data["y"].values == groups_fit.model.data.arrays["y"]).all()
    assert import_arviz("The tests").rhat(data)["sigma"] == pytest.approx(groups_fit.summary()["rhat"]["sigma"])


@pytest.mark.parametrize("has_origins", [True, False])
def test_a_loaded_stan_fit_goes_on_from_each_nodes_own_value(has_origins, tmp_path):
    code = """data { vector[4] y; }
    parameters { real mu; real<lower=0> s; }
    model { y ~ normal(mu, s); s ~ exponential(1); }"""  # its translation has s before mu
    fit = fc.Model.from_stan(code, {"y": [101, 102, 104, 100]}).sample(60, warmup=100, seed=1, plan="nuts", cores=1)
    fit.save(path := tmp_path / "fit")
    if has_origins:
        assert load(path).extend(20).to_frame().equals(fit.extend(20).to_frame())
    else:

        def without_origins(name, content):
            return json.dumps(json.loads(content) | {"origins": None}) if name == "fit.json" else content

        longer = load(rewritten(path, tmp_path / "older", without_origins)).extend(20)
        assert longer["s"].max() < 20
        assert longer["mu"].min() > 80

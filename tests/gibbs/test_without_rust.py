"""The pure-Python installation: each test runs in a process from which the extension is hidden."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import fullcond as fc
from fullcond import examples, indexing

HIDE = 'import sys; sys.modules["fullcond._kernels"] = None\nimport fullcond as fc\n'
COUNTS = "model { for (i in 1:3) { y[i] ~ dpois(rate) }; rate ~ dgamma(2, 1); new ~ dpois(rate) }"


@pytest.fixture
def without_rust(tmp_path):
    def run(code):
        environment = os.environ | {"MPLBACKEND": "agg"}
        command = [sys.executable, "-c", HIDE + code]
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


def test_a_tour(without_rust, tmp_path):
    fc.Model.from_bugs(COUNTS, {"y": [1, 4, 3]}).sample(200, seed=1).save(tmp_path / "from-rust.fit")
    output = without_rust(f"""
model = fc.Model.from_bugs({COUNTS!r}, {{"y": [1, 4, 3]}})
print(model.explain(), model.steps(seed=1).sweeps(1), model.leapfrog(seed=1), model.script(), model.simulate(1))
assert model.check("rate", "dgamma(2 + sum(y), 4)").ok and not model.check("rate", "dgamma(2 + sum(y), 3)").ok
fit = model.sample(seed=1)
print(fit, fit.waic(), fit.dic())
assert abs(fit["rate"].mean() - 2.5) < 0.07 and abs(fit.predict()["y"].mean() - 2.5) < 0.1
fit.plot.trace()
fit.report("report.html")
fit.save("numpy.fit")
assert (fc.load("numpy.fit").extend(5)["rate"] == fit.extend(5)["rate"]).all()
old = fc.load("from-rust.fit")
print(old, old.waic(), old.extend(50))

rows = {{"y": [1.0, 2.1, 2.9, 4.2, 3.0, 5.5], "x": [1, 2, 3, 4, 2, 5], "g": list("aabbcc")}}
assert fc.Model.from_formula("y ~ x", rows).mle().coef.iloc[1] > 0
for ask in (
    lambda: model.sample(engine="rust"),
    lambda: model.sample(plan="nuts"),
    lambda: fc.Model.from_formula("y ~ x + (1 | g)", rows).mle(),
):
    try:
        ask()
    except fc.FullcondError as error:
        print(error)
""")
    words = " ".join(output.split())
    assert words.count("(textbook plan, numpy engine, seed 1)") == 2
    assert "rust engine" in words
    assert "Converged" in words
    assert words.count("needs fullcond's Rust extension") == 3
    assert fc.load(tmp_path / "numpy.fit").extend(5).converged


def test_a_random_data_block_of_version_1_is_not_drawn_again_by_another_generator(without_rust, tmp_path):
    path = Path(__file__).parents[1] / "results" / "version-1" / "data-block.fit"
    old = fc.load(path)
    old.save(tmp_path / "again.fit")
    output = without_rust(f"""
print(fc.load("again.fit")["n"][0, 0])
try:
    fc.load({str(path)!r})
except fc.FullcondError as error:
    print(error)
""")
    assert output.startswith(str(old["n"][0, 0]))
    assert "needs fullcond's Rust extension" in output


def test_the_examples(without_rust):
    commands = [["example", name, "--draws", "100", "--warmup", "100", "--seed", "1"] for name in examples.names()]
    output = without_rust(f"from fullcond.cli import main\nfor command in {commands}: main(command)")
    assert " ".join(output.split()).count("numpy engine") == len(commands)


def test_the_first_tutorial(without_rust):
    path = os.path.join(os.path.dirname(fc.__file__), "tutorials", "01_normal.py")
    assert "numpy engine" in " ".join(without_rust(f"import runpy; runpy.run_path({path!r})").split())


@pytest.mark.parametrize("size", [0, 1, 300])
def test_distinct_rows_are_numbered_as_in_rust(monkeypatch, size):
    columns = np.random.default_rng(1).integers(-2, 3, (3, size))
    expected = indexing.distinct(*columns)
    monkeypatch.setattr(indexing, "HAS_RUST", False)
    for found, in_rust in zip(indexing.distinct(*columns), expected, strict=True):
        np.testing.assert_array_equal(found, in_rust)


def test_a_missed_mode_is_reported(without_rust):
    output = without_rust("""
code = "model { mu ~ dnorm(0, 0.001); tau ~ dgamma(0.001, 0.001); for (i in 1:30) { y[i] ~ dnorm(mu, tau) } }"
fit = fc.Model.from_bugs(code, {"y": [496, 500, 504] * 10}).sample(500, warmup=100, seed=1)
print(fit.converged, *(warning.kind for warning in fit.warnings))
""")
    assert output.startswith("False")
    assert "missed region" in output

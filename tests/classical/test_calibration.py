"""Simulation-based calibration of the models that formulas write, with their default priors."""

import pytest

import fullcond as fc
from fullcond.teach.calibration import calibrate


@pytest.mark.parametrize(
    ("formula", "family", "covariance"),
    [("y ~ x + (x | h)", "gaussian", "inverse-wishart"), ("yes ~ x + (1 | h)", "bernoulli", "lkj")],
)
def test_formula_models_are_calibrated(table, formula, family, covariance):
    model = fc.Model.from_formula(formula, table.head(30), family, covariance=covariance)
    calibration = calibrate(model, 20, warmup=200, seed=1)
    assert calibration.ok, calibration

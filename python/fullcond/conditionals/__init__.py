"""The hand-derived full conditionals, a file for each conjugate pair."""

from fullcond.conditionals.beta_binomial import BetaBinomial
from fullcond.conditionals.conjugacy import Child, Conjugacy, itself, linear, scaled
from fullcond.conditionals.dirichlet_categorical import DirichletCategorical
from fullcond.conditionals.dirichlet_multinomial import DirichletMultinomial
from fullcond.conditionals.gamma_exponential import GammaExponential
from fullcond.conditionals.gamma_gamma import GammaGamma
from fullcond.conditionals.gamma_normal import GammaNormal
from fullcond.conditionals.gamma_poisson import GammaPoisson
from fullcond.conditionals.normal_in_vector import NormalInVector
from fullcond.conditionals.normal_normal import NormalNormal
from fullcond.conditionals.terms import (
    BetaTerms,
    DirichletTerms,
    GammaTerms,
    NormalTerms,
    Terms,
    VectorNormalTerms,
    WishartTerms,
)
from fullcond.conditionals.vector_normal_mean import VectorNormalMean
from fullcond.conditionals.vector_normal_regression import VectorNormalRegression
from fullcond.conditionals.wishart_normal import WishartNormal

__all__ = [
    "BetaBinomial",
    "BetaTerms",
    "Child",
    "Conjugacy",
    "DirichletCategorical",
    "DirichletMultinomial",
    "DirichletTerms",
    "GammaExponential",
    "GammaGamma",
    "GammaNormal",
    "GammaPoisson",
    "GammaTerms",
    "NormalInVector",
    "NormalNormal",
    "NormalTerms",
    "Terms",
    "VectorNormalMean",
    "VectorNormalRegression",
    "VectorNormalTerms",
    "WishartNormal",
    "WishartTerms",
    "itself",
    "linear",
    "scaled",
]

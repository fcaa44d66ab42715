"""The hand-derived full conditionals, a file for each conjugate pair."""

from fullcond.conditionals.pairs.beta_binomial import BetaBinomial
from fullcond.conditionals.pairs.beta_categorical import BetaCategorical
from fullcond.conditionals.pairs.beta_failures import BetaFailures
from fullcond.conditionals.pairs.beta_geometric import BetaGeometric
from fullcond.conditionals.pairs.beta_multinomial import BetaMultinomial
from fullcond.conditionals.pairs.beta_negative_binomial import BetaNegativeBinomial
from fullcond.conditionals.pairs.binomial_count import BinomialCount
from fullcond.conditionals.pairs.dirichlet_categorical import DirichletCategorical
from fullcond.conditionals.pairs.dirichlet_multinomial import DirichletMultinomial
from fullcond.conditionals.pairs.gamma_exponential import GammaExponential
from fullcond.conditionals.pairs.gamma_gamma import GammaGamma
from fullcond.conditionals.pairs.gamma_intrinsic_car import GammaIntrinsicCAR
from fullcond.conditionals.pairs.gamma_inverse_gamma import GammaInverseGamma
from fullcond.conditionals.pairs.gamma_inverse_gaussian import GammaInverseGaussian
from fullcond.conditionals.pairs.gamma_laplace import GammaLaplace
from fullcond.conditionals.pairs.gamma_lognormal import GammaLogNormal
from fullcond.conditionals.pairs.gamma_normal import GammaNormal
from fullcond.conditionals.pairs.gamma_pareto import GammaPareto
from fullcond.conditionals.pairs.gamma_poisson import GammaPoisson
from fullcond.conditionals.pairs.gamma_proper_car import GammaProperCAR
from fullcond.conditionals.pairs.gamma_random_walk import GammaRandomWalk
from fullcond.conditionals.pairs.gamma_vector_normal import GammaVectorNormal
from fullcond.conditionals.pairs.gamma_weibull import GammaWeibull
from fullcond.conditionals.pairs.group_lasso_variance import GroupLassoVariance
from fullcond.conditionals.pairs.inverse_gamma_gamma import InverseGammaGamma
from fullcond.conditionals.pairs.inverse_gamma_laplace import InverseGammaLaplace
from fullcond.conditionals.pairs.inverse_gamma_lognormal import InverseGammaLogNormal
from fullcond.conditionals.pairs.inverse_gamma_normal import InverseGammaNormal
from fullcond.conditionals.pairs.inverse_gamma_vector_normal import InverseGammaVectorNormal
from fullcond.conditionals.pairs.inverse_wishart_normal import InverseWishartNormal
from fullcond.conditionals.pairs.lasso_precision import LassoPrecision
from fullcond.conditionals.pairs.lasso_variance import LassoVariance
from fullcond.conditionals.pairs.missing_count_multinomial import MissingCountMultinomial
from fullcond.conditionals.pairs.multinomial_counts import MultinomialCounts
from fullcond.conditionals.pairs.negative_binomial_count import NegativeBinomialCount
from fullcond.conditionals.pairs.normal_in_vector import NormalInVector
from fullcond.conditionals.pairs.normal_lognormal import NormalLogNormal
from fullcond.conditionals.pairs.normal_normal import NormalNormal
from fullcond.conditionals.pairs.pareto_uniform import ParetoUniform
from fullcond.conditionals.pairs.poisson_count import PoissonCount
from fullcond.conditionals.pairs.standard_deviation_lognormal import StandardDeviationLogNormal
from fullcond.conditionals.pairs.standard_deviation_normal import StandardDeviationNormal
from fullcond.conditionals.pairs.standard_deviation_vector_normal import StandardDeviationVectorNormal
from fullcond.conditionals.pairs.vector_normal_mean import VectorNormalMean
from fullcond.conditionals.pairs.vector_normal_regression import VectorNormalRegression
from fullcond.conditionals.pairs.wishart_normal import WishartNormal
from fullcond.conditionals.patterns import Child

__all__ = [
    "BetaBinomial",
    "BetaCategorical",
    "BetaFailures",
    "BetaGeometric",
    "BetaMultinomial",
    "BetaNegativeBinomial",
    "BinomialCount",
    "Child",
    "DirichletCategorical",
    "DirichletMultinomial",
    "GammaExponential",
    "GammaGamma",
    "GammaIntrinsicCAR",
    "GammaInverseGamma",
    "GammaInverseGaussian",
    "GammaLaplace",
    "GammaLogNormal",
    "GammaNormal",
    "GammaPareto",
    "GammaPoisson",
    "GammaProperCAR",
    "GammaRandomWalk",
    "GammaVectorNormal",
    "GammaWeibull",
    "GroupLassoVariance",
    "InverseGammaGamma",
    "InverseGammaLaplace",
    "InverseGammaLogNormal",
    "InverseGammaNormal",
    "InverseGammaVectorNormal",
    "InverseWishartNormal",
    "LassoPrecision",
    "LassoVariance",
    "MissingCountMultinomial",
    "MultinomialCounts",
    "NegativeBinomialCount",
    "NormalInVector",
    "NormalLogNormal",
    "NormalNormal",
    "ParetoUniform",
    "PoissonCount",
    "StandardDeviationLogNormal",
    "StandardDeviationNormal",
    "StandardDeviationVectorNormal",
    "VectorNormalMean",
    "VectorNormalRegression",
    "WishartNormal",
]

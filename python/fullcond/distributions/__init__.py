"""A class for each distribution, in BUGS's parameterisation. Parameters may be formulas, numbers or arrays."""

from fullcond.distributions.base import Distribution
from fullcond.distributions.bounded import Beta, Uniform
from fullcond.distributions.counts import (
    Bernoulli,
    Binomial,
    Categorical,
    Geometric,
    GeometricFailures,
    MissingCount,
    NegativeBinomial,
    Poisson,
)
from fullcond.distributions.excess_zeros import (
    HurdleNegativeBinomial,
    HurdlePoisson,
    ZeroInflatedNegativeBinomial,
    ZeroInflatedPoisson,
)
from fullcond.distributions.extremes import ExtremeValue, GeneralisedPareto
from fullcond.distributions.inverse_gaussian import InverseGaussian, ReciprocalInverseGaussian
from fullcond.distributions.kriging import DiscField, ExponentialField
from fullcond.distributions.lifetimes import Lifetime
from fullcond.distributions.matrices import LKJ, InverseWishart, ScaledWishart, Wishart
from fullcond.distributions.noncentral import NoncentralChiSquare, NoncentralT
from fullcond.distributions.observable import Observable
from fullcond.distributions.ordinal import OrderedLogistic, OrderedProbit
from fullcond.distributions.positive import (
    ChiSquare,
    Exponential,
    Gamma,
    LogNormal,
    Pareto,
    Reciprocal,
    Weibull,
    WeibullByScale,
)
from fullcond.distributions.real import Cauchy, Flat, Laplace, Logistic, LogLikelihood, Normal, StudentT
from fullcond.distributions.shifted import Shifted
from fullcond.distributions.spatial import IntrinsicCAR, ProperCAR, RandomWalk, SparseNormal
from fullcond.distributions.transformed_gamma import (
    F,
    GeneralisedGamma,
    InverseGamma,
    RootInverseGamma,
    ScaledF,
    ScaledGamma,
    ScaledInverseChiSquare,
)
from fullcond.distributions.truncated import Truncated
from fullcond.distributions.urn_models import BetaBinomial, Hypergeometric, HypergeometricByTotal, Sample
from fullcond.distributions.vectors import (
    Dirichlet,
    Multinomial,
    MultivariateNormal,
    MultivariateNormalCovariance,
    MultivariateT,
)
from fullcond.distributions.weighted import Weighted

__all__ = [
    "LKJ",
    "Bernoulli",
    "Beta",
    "BetaBinomial",
    "Binomial",
    "Categorical",
    "Cauchy",
    "ChiSquare",
    "Dirichlet",
    "DiscField",
    "Distribution",
    "Exponential",
    "ExponentialField",
    "ExtremeValue",
    "F",
    "Flat",
    "Gamma",
    "GeneralisedGamma",
    "GeneralisedPareto",
    "Geometric",
    "GeometricFailures",
    "HurdleNegativeBinomial",
    "HurdlePoisson",
    "Hypergeometric",
    "HypergeometricByTotal",
    "IntrinsicCAR",
    "InverseGamma",
    "InverseGaussian",
    "InverseWishart",
    "Laplace",
    "Lifetime",
    "LogLikelihood",
    "LogNormal",
    "Logistic",
    "MissingCount",
    "Multinomial",
    "MultivariateNormal",
    "MultivariateNormalCovariance",
    "MultivariateT",
    "NegativeBinomial",
    "NoncentralChiSquare",
    "NoncentralT",
    "Normal",
    "Observable",
    "OrderedLogistic",
    "OrderedProbit",
    "Pareto",
    "Poisson",
    "ProperCAR",
    "RandomWalk",
    "Reciprocal",
    "ReciprocalInverseGaussian",
    "RootInverseGamma",
    "Sample",
    "ScaledF",
    "ScaledGamma",
    "ScaledInverseChiSquare",
    "ScaledWishart",
    "Shifted",
    "SparseNormal",
    "StudentT",
    "Truncated",
    "Uniform",
    "Weibull",
    "WeibullByScale",
    "Weighted",
    "Wishart",
    "ZeroInflatedNegativeBinomial",
    "ZeroInflatedPoisson",
]

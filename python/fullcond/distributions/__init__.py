"""A small class for each distribution, in BUGS's parameterisation. They take formulas, numbers or arrays."""

from fullcond.distributions.base import BY_NAME, Distribution
from fullcond.distributions.bounded import Beta, Uniform
from fullcond.distributions.counts import Bernoulli, Binomial, Categorical, Poisson
from fullcond.distributions.matrices import LKJ, Wishart
from fullcond.distributions.observable import Observable
from fullcond.distributions.positive import Exponential, Gamma
from fullcond.distributions.real import Flat, Normal, StudentT
from fullcond.distributions.truncated import Truncated
from fullcond.distributions.vectors import Dirichlet, Multinomial, MultivariateNormal, MultivariateNormalCovariance

__all__ = [
    "BY_NAME",
    "LKJ",
    "Bernoulli",
    "Beta",
    "Binomial",
    "Categorical",
    "Dirichlet",
    "Distribution",
    "Exponential",
    "Flat",
    "Gamma",
    "Multinomial",
    "MultivariateNormal",
    "MultivariateNormalCovariance",
    "Normal",
    "Observable",
    "Poisson",
    "StudentT",
    "Truncated",
    "Uniform",
    "Wishart",
]

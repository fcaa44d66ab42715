"""Log likelihoods with latent nodes integrated out, up to constants.

Each parameter is a column of points, and each result has a row for each point, whose terms are to be summed.
"""

import numpy as np
from scipy import special, stats

VAGUE = 1e-6  # the precision of an intercept that is integrated out


def log_rising(a, counts):
    """log a (a + 1) ... (a + count - 1), with no cancellation."""
    return np.cumsum(np.log(np.hstack([np.ones_like(a), a + np.arange(counts.max())])), axis=1)[:, counts.astype(int)]


def about_an_intercept(y, ones, weights):
    """y[i] ~ dnorm(ones[i] * mu, weights[i]), where mu ~ dnorm(0, VAGUE)."""
    pairs = (np.outer(ones, y) - np.outer(y, ones)) ** 2 / 2  # Lagrange's identity, which has no cancellation
    precision = VAGUE + (weights * ones**2).sum(axis=1, keepdims=True)
    squares = weights * (weights / precision @ pairs + VAGUE * y**2 / precision)
    return (np.log(weights) - squares - np.log(precision) / len(y)) / 2


def normal_effects(y, design):
    """y = mu + design u + noise, as a function of the precisions `tu` of u and `tau` of the noise."""
    roots, basis = np.linalg.eigh(design @ design.T)
    roots, ones = np.where(roots > 1e-10 * roots.max(), roots, 0), basis.sum(axis=0)
    ones[np.abs(ones) < 1e-10] = 0
    return lambda v: about_an_intercept(basis.T @ y, ones, 1 / (1 / v["tau"] + roots / v["tu"]))


def linear_model(y, columns, precision):
    """y ~ dnorm(sum of b[k] * columns[k], precision), where b[k] ~ dnorm(0, 1), by QR."""
    count = len(columns)
    data = np.sqrt(precision)[..., None] * np.stack(np.broadcast_arrays(*columns, y), axis=-1)
    priors = np.broadcast_to(np.eye(count, count + 1), (len(data), count, count + 1))
    diagonal = np.abs(np.linalg.qr(np.concatenate([data, priors], axis=1), mode="r").diagonal(axis1=1, axis2=2))
    return np.hstack([len(y) * np.log(precision) / 2 - diagonal[:, -1:] ** 2 / 2, -np.log(diagonal[:, :-1])])


def unknown_precision(residuals, shape):
    """residuals[i] ~ dnorm(0, tau), where tau ~ dgamma(shape, shape)."""
    return -(shape + residuals.shape[1] / 2) * np.log(shape + (residuals**2).sum(axis=1, keepdims=True) / 2)


def correlated_lines(x, y, sd_level, sd_slope, rho):
    """y[j, ] ~ dnorm(a[j] + b[j] * x, 1), where the pairs (a[j], b[j]) are normal about zero.

    A group's mean and least-squares slope are sufficient, and bivariate normal.
    """
    spread = ((x - x.mean()) ** 2).sum()
    means, slopes = y.mean(axis=1), y @ (x - x.mean()) / spread
    # The line's height at the mean of x is `shared` times the slope's own noise, plus an independent part.
    shared, own = rho * sd_level + x.mean() * sd_slope, sd_level**2 * (1 - rho) * (1 + rho)
    slope_variance = sd_slope**2 + 1 / spread
    mean_variance = own + 1 / len(x) + shared**2 / spread / slope_variance  # given the slope
    residuals = means - shared * sd_slope / slope_variance * slopes
    squares = (slopes @ slopes) / slope_variance + (residuals**2).sum(axis=1, keepdims=True) / mean_variance
    return -(squares + len(y) * np.log(slope_variance * mean_variance)) / 2


def over_normal_effects(log_likelihood):
    """Groups whose data have this log likelihood, of shape (u, group), where u[j] ~ dnorm(mu, tau).

    The likelihood is taken as constant within each of many narrow cells, whose probabilities are exact.
    """
    edges = np.sinh(np.linspace(-3.5, 3.5, 160))
    table = special.softmax(log_likelihood(np.r_[-1e3, (edges[1:] + edges[:-1]) / 2, 1e2][:, None]), axis=0)

    def marginal(v):
        return np.log(np.diff(special.ndtr((edges - v["mu"]) * np.sqrt(v["tau"])), prepend=0, append=1) @ table)

    return marginal


def kalman_filter(y, phi, state_variance, noise_variance, first_variance):
    """y[t] = s[t] + noise, where s[t] = phi s[t - 1] + an innovation, and s[1] has mean 0."""
    mean, variance, total = 0, first_variance, 0
    for value in y:
        spread = variance + noise_variance
        total = total - (np.log(spread) + (value - mean) ** 2 / spread) / 2
        gain = variance / spread
        mean, variance = phi * (mean + gain * (value - mean)), phi**2 * gain * noise_variance + state_variance
    return total


def forward_algorithm(y, means, stay):
    """y[t] ~ dnorm(one of two means, 1), where the state is kept with probability `stay` and starts at either."""
    first = second = 0
    for value in y:
        first, second = first + stats.norm.logpdf(value - means[0]), second + stats.norm.logpdf(value - means[1])
        first, second = (
            np.logaddexp(a + np.log(stay), b + np.log1p(-stay)) for a, b in [(first, second), (second, first)]
        )
    return np.logaddexp(first, second)

//! Special functions that libm lacks. Probabilities are kept as logs, so that far tails do not underflow.

use std::f64::consts::{FRAC_1_SQRT_2, PI};

pub const HALF_LOG_TWO_PI: f64 = 0.918_938_533_204_672_8;

/// Series and continued fractions need about sqrt(shape) terms, so this is enough for shapes up to about 1e10.
const MOST_TERMS: u32 = 1_000_000;

/// log(1 + exp(x))
pub fn softplus(x: f64) -> f64 {
    x.max(0.0) + (-x.abs()).exp().ln_1p()
}

/// 1 / (1 + exp(-x))
pub fn ilogit(x: f64) -> f64 {
    let small = (-x.abs()).exp();
    (if x >= 0.0 { 1.0 } else { small }) / (1.0 + small)
}

/// Reflection (DLMF 5.5.4), then recurrence (5.5.2) up to where the asymptotic series (5.11.2) is exact to rounding.
pub fn digamma(x: f64) -> f64 {
    const SERIES: [f64; 7] = [1. / 12., -1. / 120., 1. / 252., -1. / 240., 1. / 132., -691. / 32760., 1. / 12.];
    if x < 0.0 {
        let fraction = x - x.round();
        return if fraction == 0.0 { f64::NAN } else { digamma(1.0 - x) - PI / (PI * fraction).tan() };
    }
    // 1/x + 1/(x + 1) + ... is built up as one fraction, since division is slow.
    let (mut x, mut numerator, mut denominator) = (x, 0.0, 1.0);
    while x < 10.0 {
        (numerator, denominator) = (numerator * x + denominator, denominator * x);
        x += 1.0;
    }
    let inverse = 1.0 / x;
    let series = SERIES.iter().rev().fold(0.0, |sum, term| (sum + term) * (inverse * inverse));
    x.ln() - 0.5 * inverse - series - numerator / denominator
}

/// The standard normal CDF.
pub fn phi(x: f64) -> f64 {
    0.5 * libm::erfc(-x * FRAC_1_SQRT_2)
}

pub fn log_phi(x: f64) -> f64 {
    if x > 0.0 {
        (-phi(-x)).ln_1p()
    } else if x > -30.0 {
        phi(x).ln()
    } else {
        // Laplace's continued fraction for density / CDF (DLMF 7.9.1).
        let ratio = (1..=8).rev().fold(-x, |fraction, k| -x + f64::from(k) / fraction);
        -0.5 * x * x - HALF_LOG_TWO_PI - ratio.ln()
    }
}

/// The standard normal quantile: Abramowitz and Stegun's 26.2.23, good to 4.5e-4, polished by Halley's method.
pub fn probit(p: f64) -> f64 {
    if p > 0.5 {
        return -probit(1.0 - p);
    } else if p == 0.5 {
        return 0.0;
    } else if p == 0.0 {
        return f64::NEG_INFINITY;
    }
    let log_p = p.ln();
    let t = (-2.0 * log_p).sqrt();
    let mut x = (2.515517 + t * (0.802853 + t * 0.010328)) / (1.0 + t * (1.432788 + t * (0.189269 + t * 0.001308))) - t;
    for _ in 0..2 {
        let log_cdf = log_phi(x);
        let slope = (-0.5 * x * x - HALF_LOG_TWO_PI - log_cdf).exp();
        x -= (log_cdf - log_p) / (slope + 0.5 * (log_cdf - log_p) * (x + slope));
    }
    x
}

/// The logs of the probabilities on either side of a point.
#[derive(Clone, Copy)]
pub struct Sides {
    pub below: f64,
    pub above: f64,
}

impl Sides {
    fn from_below(below: f64) -> Self {
        let below = if below > 0.0 { 0.0 } else { below };
        Self { below, above: if below < -1.0 { (-below.exp()).ln_1p() } else { (-below.exp_m1()).ln() } }
    }

    fn from_above(above: f64) -> Self {
        Self { below: Self::from_below(above).above, above }
    }
}

pub fn positive(x: f64) -> bool {
    x > 0.0 && x < f64::INFINITY
}

/// For Gamma(shape, rate 1): a series left of the mean (DLMF 8.7.1), and Legendre's fraction right of it (8.9.2).
pub fn log_gamma_sides(shape: f64, x: f64) -> Sides {
    if !positive(shape) || x.is_nan() {
        return Sides::from_below(f64::NAN);
    } else if !positive(x) {
        return Sides::from_below(if x > 0.0 { 0.0 } else { f64::NEG_INFINITY });
    }
    let front = shape * x.ln() - x - libm::lgamma(shape + 1.0);
    if x > shape + 1.0 {
        let fraction = continued_fraction(x - shape + 1.0, |k| (k * (shape - k), x - shape + 2.0 * k + 1.0));
        return Sides::from_above(front + shape.ln() - fraction.ln());
    }
    let (mut term, mut sum) = (1.0, 0.0);
    for k in 1..MOST_TERMS {
        term *= x / (shape + f64::from(k));
        sum += term;
        if term <= f64::EPSILON * sum {
            return Sides::from_below(front + sum.ln_1p());
        }
    }
    Sides::from_below(f64::NAN)
}

/// For Beta(a, b): the continued fraction of DLMF 8.17.22, on the side where it converges quickly.
pub fn log_beta_sides(a: f64, b: f64, x: f64) -> Sides {
    if !positive(a) || !positive(b) || x.is_nan() {
        return Sides::from_below(f64::NAN);
    } else if x <= 0.0 || x >= 1.0 {
        return Sides::from_below(if x > 0.0 { 0.0 } else { f64::NEG_INFINITY });
    }
    let front = a * x.ln() + b * (-x).ln_1p() + libm::lgamma(a + b) - libm::lgamma(a) - libm::lgamma(b);
    let side = |a: f64, b: f64, x: f64| {
        let fraction = continued_fraction(1.0, |k| {
            let m = (0.5 * k).floor();
            let factor = if k > 2.0 * m { -(a + m) * (a + b + m) } else { m * (b - m) };
            (factor * x / ((a + (k - 1.0)) * (a + k)), 1.0)
        });
        front - (a * fraction).ln()
    };
    if x < (a + 1.0) / (a + b + 2.0) {
        Sides::from_below(side(a, b, x))
    } else {
        Sides::from_above(side(b, a, 1.0 - x))
    }
}

/// first + a(1) / (b(1) + a(2) / (b(2) + ...)), where term(k) is (a(k), b(k)), by Lentz's method (1976).
fn continued_fraction(first: f64, term: impl Fn(f64) -> (f64, f64)) -> f64 {
    let nonzero = |x: f64| if x == 0.0 { 1e-300 } else { x };
    let (mut value, mut c, mut d, mut previous_change) = (first, first, 0.0, 1.0);
    for k in 1..MOST_TERMS {
        let (a, b) = term(f64::from(k));
        (c, d) = (nonzero(b + a / c), 1.0 / nonzero(b + a * d));
        value *= c * d;
        // Odd and even terms can differ greatly in size, so both must have stopped mattering.
        let change = (c * d - 1.0).abs();
        if change + previous_change < 4.0 * f64::EPSILON || value.is_nan() {
            return value;
        }
        previous_change = change;
    }
    f64::NAN
}

pub fn gamma_quantile(shape: f64, p: f64) -> f64 {
    quantile(p, f64::INFINITY, |x| log_gamma_sides(shape, x))
}

pub fn beta_quantile(a: f64, b: f64, p: f64) -> f64 {
    quantile(p, 1.0, |x| log_beta_sides(a, b, x))
}

/// Bisection on (0, end). Positive floats are ordered like their bits, so 63 halvings find any of them.
fn quantile(p: f64, end: f64, sides: impl Fn(f64) -> Sides) -> f64 {
    if !(0.0..=1.0).contains(&p) || sides(end).below.is_nan() {
        return f64::NAN;
    } else if p == 0.0 || p == 1.0 {
        return if p == 0.0 { 0.0 } else { end };
    }
    let (log_p, mut low, mut high) = (p.ln(), 0, end.to_bits());
    while high - low > 1 {
        let middle = low + (high - low) / 2;
        if sides(f64::from_bits(middle)).below < log_p { low = middle } else { high = middle }
    }
    f64::from_bits(high)
}

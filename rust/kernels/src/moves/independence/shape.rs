//! A smooth increasing function that bends a standard normal into a skewed, light- or heavy-tailed variable.

use serde::{Deserialize, Serialize};

/// The knots are the whole numbers from -REACH to REACH.
pub const REACH: f64 = 3.0;
const KNOTS: usize = 7;
/// The normal density at the knots, scaled to sum to 1. The trapezoid rule is very accurate for such integrals.
const KNOT_WEIGHTS: [f64; KNOTS] = [0.004433, 0.054006, 0.242036, 0.399050, 0.242036, 0.054006, 0.004433];

/// Its log slope at a knot z is skew z + tails z^2 + a constant. Between knots the slope is linear, and beyond them it
/// is constant. The result has a mean near 0 and a variance near 1.
#[derive(Clone, Serialize, Deserialize)]
pub struct Shape {
    pub skew: f64,
    pub tails: f64,
    values: [f64; KNOTS],
    slopes: [f64; KNOTS],
}

impl Shape {
    pub fn new(skew: f64, tails: f64) -> Self {
        // The limits hold an exponential (skew 0.8), a uniform (tails -0.5) and a t with 3 degrees of freedom.
        let (skew, tails) = (skew.clamp(-1.2, 1.2), tails.clamp(-0.5, 0.3));
        let slopes: [f64; KNOTS] = std::array::from_fn(|i| {
            let z = i as f64 - REACH;
            (skew * z + tails * z * z).clamp(-3.0, 2.5).exp()
        });
        let mut values = [0.0; KNOTS];
        for i in 1..KNOTS {
            values[i] = values[i - 1] + 0.5 * (slopes[i - 1] + slopes[i]);
        }
        let expect = |f: &dyn Fn(f64) -> f64| (0..KNOTS).map(|i| KNOT_WEIGHTS[i] * f(values[i])).sum::<f64>();
        let mean = expect(&|value| value);
        let scale = 1.0 / expect(&|value| (value - mean).powi(2)).sqrt();
        Self {
            skew,
            tails,
            values: values.map(|value| (value - mean) * scale),
            slopes: slopes.map(|slope| slope * scale),
        }
    }

    /// The value and the slope at z.
    #[inline(always)]
    pub fn apply(&self, z: f64) -> (f64, f64) {
        let inside = z.clamp(-REACH, REACH);
        let i = ((inside + REACH) as u32).min(KNOTS as u32 - 2);
        let (t, i) = (inside + REACH - f64::from(i), i as usize);
        let slope = self.slopes[i] + t * (self.slopes[i + 1] - self.slopes[i]);
        (self.values[i] + 0.5 * t * (self.slopes[i] + slope) + (z - inside) * slope, slope)
    }

    /// The z that gives this value, and the slope there.
    #[inline(always)]
    pub fn invert(&self, value: f64) -> (f64, f64) {
        let inside = value.max(self.values[0]).min(self.values[KNOTS - 1]);
        let i = self.values[1..KNOTS - 1].iter().fold(0, |i, &knot| i + usize::from(knot < inside));
        let (rise, first) = (inside - self.values[i], self.slopes[i]);
        let slope = (first * first + 2.0 * rise * (self.slopes[i + 1] - first)).sqrt();
        (i as f64 - REACH + 2.0 * rise / (first + slope) + (value - inside) / slope, slope)
    }
}

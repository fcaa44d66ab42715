//! Standard normal variates by the ziggurat method (Marsaglia and Tsang 2000), with a layer and a position that come
//! from different bits (Doornik 2005).
//!
//! rand_distr has the same method as one function too large to inline. Apart from its rare branches it is a handful of
//! instructions, and inlining those more than doubles the speed of the commonest draw.

use std::sync::LazyLock;

use rand::Rng as _;

use super::variates::{random_exponential, random_uniform};
use crate::workspace::Rng;

const LAYERS: usize = 256;
/// Where the tail starts, and the area of each layer under exp(-x^2 / 2), such that 256 layers end at the peak.
const TAIL: f64 = 3.654_152_885_361_009;
const AREA: f64 = 0.004_928_673_233_974_655;

/// The half-width of each layer, from the bottom up. The bottom one is widened to take in the tail's area.
static WIDTHS: LazyLock<[f64; LAYERS + 1]> = LazyLock::new(|| {
    let mut widths = [0.0; LAYERS + 1];
    (widths[0], widths[1]) = (AREA / height(TAIL), TAIL);
    for i in 1..LAYERS - 1 {
        widths[i + 1] = (-2.0 * (height(widths[i]) + AREA / widths[i]).ln()).sqrt();
    }
    widths
});

fn height(x: f64) -> f64 {
    (-0.5 * x * x).exp()
}

/// A number in [0, 1) from the top 53 of 64 random bits, which leaves the lowest for choosing a layer.
#[inline(always)]
pub fn fraction(bits: u64) -> f64 {
    (bits >> 11) as f64 / (1u64 << 53) as f64
}

#[inline(always)]
pub fn random_normal(rng: &mut Rng) -> f64 {
    let (bits, widths) = (rng.next_u64(), &*WIDTHS);
    let layer = bits as usize % LAYERS;
    let x = (2.0 * fraction(bits) - 1.0) * widths[layer];
    if x.abs() < widths[layer + 1] { x } else { overhang(rng, layer, x) }
}

/// x is in the part of its layer that may stick out from under the curve.
#[cold]
fn overhang(rng: &mut Rng, layer: usize, x: f64) -> f64 {
    if layer == 0 {
        loop {
            let beyond = random_exponential(rng) / TAIL;
            if 0.5 * beyond * beyond < random_exponential(rng) {
                return (TAIL + beyond).copysign(x);
            }
        }
    }
    let level = height(WIDTHS[layer]) + random_uniform(rng) * AREA / WIDTHS[layer];
    if level < height(x) { x } else { random_normal(rng) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::expr::special::phi;
    use crate::workspace::generator;

    #[test]
    fn the_layers_have_equal_areas() {
        let bottom = TAIL * height(TAIL) + std::f64::consts::TAU.sqrt() * phi(-TAIL);
        let top = WIDTHS[LAYERS - 1] * (1.0 - height(WIDTHS[LAYERS - 1]));
        assert!((bottom / AREA - 1.0).abs() < 1e-13 && (top / AREA - 1.0).abs() < 1e-11);
    }

    #[test]
    fn the_tail_and_the_overhangs_have_their_share() {
        let mut rng = generator(3, 0);
        let draws: Vec<f64> = (0..4_000_000).map(|_| random_normal(&mut rng).abs()).collect();
        for edge in [0.1, 1.0, 2.5, 3.5, TAIL, 4.0] {
            let (p, n) = (2.0 * phi(-edge), draws.len() as f64);
            let beyond = draws.iter().filter(|&&x| x > edge).count() as f64;
            assert!((beyond - n * p).abs() < 5.0 * (n * p * (1.0 - p)).sqrt(), "beyond {edge}");
        }
    }
}

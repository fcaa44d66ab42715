//! The distribution that is proposed from: a triangular map of a spherical variable z (after Parno and Marzouk 2018).
//!
//! ```text
//! y[k] = shape[k](z[k]) exp(sum of fan[k, j] z[j]) + sum of bend[k, j] (z[j]^2 - 1) + lean[k, j] (z[j] - y[j])
//! x    = centre + axes y
//! ```
//!
//! The sums are over j < k. The axes give correlation, the shapes skewness and tails, the fans funnels and the bends
//! bananas. Because the map is triangular, it is inverted one coordinate at a time, and its Jacobian is a product.
//!
//! z is standard normal, except that a share of the draws come from a wide multivariate t. This bounds target /
//! proposal far out, where the chain would otherwise stick (Hesterberg 1995; Mengersen and Tweedie 1996).

use std::array::from_fn;

use multiversion::multiversion;
use serde::{Deserialize, Serialize};

use super::shape::{REACH, Shape};
use crate::expr::primitives::Primitive;
use crate::expr::simd;
use crate::expr::variates::{random_gamma, random_normal, random_uniform};
use crate::vector::{LANES, Lanes};
use crate::workspace::Rng;

/// The squared scale of the t.
const WIDE_VARIANCE: f64 = 3.0;
/// The t's least share during warm-up, when it also explores.
pub const EXPLORING_SHARE: f64 = 0.1;

/// How coordinate k depends on an earlier one, j.
#[derive(Clone, Serialize, Deserialize)]
pub struct Link {
    pub axis: f64,
    /// It makes the dependence follow z[j], as in a copula, and not y[j] out along its tail. That suits all but tight
    /// ridges: once a variance is negligible, the other parameters stop caring how small its log is.
    pub lean: f64,
    pub bend: f64,
    pub fan: f64,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Coordinate {
    /// Which of the target's coordinates this is.
    index: usize,
    pub centre: f64,
    /// The diagonal entry of the axes.
    pub scale: f64,
    pub shape: Shape,
    pub links: Vec<Link>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Proposal {
    pub coordinates: Vec<Coordinate>,
    wide_share: f64,
    /// The t's share times its normalising constant, relative to the normal's.
    wide_weight: f64,
}

/// Points as the proposal sees them, side by side in lanes. The vectors have an entry for each coordinate.
#[derive(Clone, Serialize, Deserialize)]
pub struct Mapped<Numbers> {
    /// z, held within the shapes' reach so that one wild draw can neither blow up the map nor mislead the fit.
    pub z: Vec<Numbers>,
    y: Vec<Numbers>,
    /// The proposal's log density up to a constant, and the ratio of the normal's density to the proposal's.
    pub log_density: Numbers,
    pub normal_ratio: Numbers,
}

pub type Single = Mapped<[f64; 1]>;

impl<const N: usize> Mapped<[f64; N]> {
    pub fn new(dimension: usize) -> Self {
        let zeros = [0.0; N];
        Self { z: vec![zeros; dimension], y: vec![zeros; dimension], log_density: zeros, normal_ratio: zeros }
    }
}

/// Proposals do not depend on the chain's state, so they are drawn ahead, many at a time, with SIMD.
#[derive(Clone, Serialize, Deserialize)]
pub struct DrawBuffer {
    points: Mapped<Lanes>,
    /// In the target's order of coordinates.
    pub x: Vec<Lanes>,
    /// How many are left, which is also the lane of the draw that was taken last.
    pub left: usize,
}

impl DrawBuffer {
    pub fn new(dimension: usize) -> Self {
        Self { points: Mapped::new(dimension), x: vec![[0.0; LANES]; dimension], left: 0 }
    }

    /// Forget the draws from a proposal that has changed.
    pub fn discard(&mut self) {
        self.left = 0;
    }

    /// Write the next draw to `x`.
    #[inline(always)]
    pub fn take(&mut self, proposal: &Proposal, rng: &mut Rng, x: &mut [f64]) {
        if self.left == 0 {
            refill(self, proposal, rng);
        }
        self.left -= 1;
        x.iter_mut().zip(&self.x).for_each(|(x, lanes)| *x = lanes[self.left]);
    }

    /// The proposal's log density at the draw that was taken last.
    #[inline(always)]
    pub fn log_density(&self) -> f64 {
        self.points.log_density[self.left]
    }

    /// Copy out what the fit needs to know about the draw that was taken last.
    pub fn describe(&self, point: &mut Single) {
        point.z.iter_mut().zip(&self.points.z).for_each(|(z, lanes)| *z = [lanes[self.left]]);
        point.normal_ratio = [self.points.normal_ratio[self.left]];
    }
}

#[multiversion(targets("x86_64+avx2+fma"))]
fn refill(buffer: &mut DrawBuffer, proposal: &Proposal, rng: &mut Rng) {
    let half_freedom = 0.5 * proposal.freedom() as f64;
    let mut radius = [1.0; LANES];
    for radius in &mut radius {
        if random_uniform(rng) < proposal.wide_share {
            *radius = (WIDE_VARIANCE / random_gamma(rng, half_freedom, half_freedom)).sqrt();
        }
    }
    let (mut square, mut jacobian) = ([0.0; LANES], [1.0; LANES]);
    for (k, coordinate) in proposal.coordinates.iter().enumerate() {
        let (mut z, mut value, mut slope) = (radius, [0.0; LANES], [0.0; LANES]);
        for z in &mut z {
            *z *= random_normal(rng);
        }
        for i in 0..LANES {
            (value[i], slope[i]) = coordinate.shape.apply(z[i]);
        }
        let [centre, bend, factor] = coordinate.given(&buffer.points);
        let y: Lanes = from_fn(|i| value[i] * factor[i] + bend[i]);
        buffer.x[coordinate.index] = from_fn(|i| centre[i] + coordinate.scale * y[i]);
        (buffer.points.z[k], buffer.points.y[k]) = (from_fn(|i| z[i].clamp(-REACH, REACH)), y);
        square = from_fn(|i| square[i] + z[i] * z[i]);
        jacobian = from_fn(|i| jacobian[i] * slope[i] * factor[i]);
    }
    proposal.weigh(&mut buffer.points, square, jacobian);
    buffer.left = LANES;
}

impl Coordinate {
    /// What the earlier coordinates make of this one: a shift in x, a shift in y, and a factor for its shape.
    #[inline(always)]
    fn given<const N: usize>(&self, earlier: &Mapped<[f64; N]>) -> [[f64; N]; 3] {
        let (mut centre, mut bend, mut fan) = ([self.centre; N], [0.0; N], [0.0; N]);
        for ((link, z), y) in self.links.iter().zip(&earlier.z).zip(&earlier.y) {
            for i in 0..N {
                centre[i] += link.axis * y[i];
                bend[i] += link.bend * (z[i] * z[i] - 1.0) + link.lean * (z[i] - y[i]);
                fan[i] += link.fan * z[i];
            }
        }
        // Any positive factor is valid, and this one is close to exp(fan) and far cheaper.
        for fan in &mut fan {
            *fan = (1.0 + 0.25 * if *fan > -2.0 { *fan } else { -2.0 }).powi(4);
        }
        [centre, bend, fan]
    }
}

impl Proposal {
    /// A normal with this centre, and `axis(k, j)` as its lower triangular factor, for coordinates in the given order.
    pub fn new(order: &[usize], centre: &[f64], axis: impl Fn(usize, usize) -> f64) -> Self {
        let coordinate = |(k, &index): (usize, &usize)| {
            let scale = axis(k, k);
            let unexplained = 1.0 / (0..=k).map(|j| (axis(k, j) / scale).powi(2)).sum::<f64>();
            let link = |j| Link { axis: axis(k, j), lean: unexplained * axis(k, j) / scale, bend: 0.0, fan: 0.0 };
            Coordinate {
                index,
                centre: centre[index],
                scale,
                shape: Shape::new(0.0, 0.0),
                links: (0..k).map(link).collect(),
            }
        };
        let coordinates = order.iter().enumerate().map(coordinate).collect();
        let mut proposal = Self { coordinates, wide_share: 0.0, wide_weight: 0.0 };
        proposal.set_wide_share(EXPLORING_SHARE);
        proposal
    }

    /// The t's degrees of freedom: 3 or 4, whichever makes the power in its density a whole number.
    fn freedom(&self) -> usize {
        4 - self.coordinates.len() % 2
    }

    pub fn wide_share(&self) -> f64 {
        self.wide_share
    }

    pub fn set_wide_share(&mut self, share: f64) {
        let (half_freedom, half_dimension) = (0.5 * self.freedom() as f64, 0.5 * self.coordinates.len() as f64);
        let log_constant = libm::lgamma(half_freedom + half_dimension)
            - libm::lgamma(half_freedom)
            - half_dimension * (half_freedom * WIDE_VARIANCE).ln();
        (self.wide_share, self.wide_weight) = (share, share * log_constant.exp());
    }

    pub fn widen(&mut self, factor: f64) {
        for coordinate in &mut self.coordinates {
            coordinate.scale *= factor;
            coordinate.links.iter_mut().for_each(|link| link.axis *= factor);
        }
    }

    /// Set the points' densities, given the squared lengths of their z.
    #[inline(always)]
    fn weigh<const N: usize>(&self, points: &mut Mapped<[f64; N]>, square: [f64; N], jacobian: [f64; N]) {
        let spread = self.freedom() as f64 * WIDE_VARIANCE;
        let base: [f64; N] = from_fn(|i| spread / (spread + square[i]));
        let (mut normal, mut wide) = ([0.0; N], [self.wide_weight; N]);
        for _ in 0..(self.freedom() + self.coordinates.len()) / 2 {
            wide = from_fn(|i| wide[i] * base[i]);
        }
        simd::map(Primitive::Exp, &mut normal, &from_fn::<_, N, _>(|i| -0.5 * square[i]));
        let mixture: [f64; N] = from_fn(|i| (1.0 - self.wide_share) * normal[i] + wide[i]);
        points.normal_ratio = from_fn(|i| normal[i] / mixture[i]);
        simd::map(Primitive::Log, &mut points.log_density, &from_fn::<_, N, _>(|i| mixture[i] / jacobian[i]));
    }

    /// Map x back to z.
    #[inline(always)]
    pub fn invert(&self, point: &mut Single, x: &[f64]) {
        let (mut square, mut jacobian) = (0.0, 1.0);
        for (k, coordinate) in self.coordinates.iter().enumerate() {
            let [[centre], [bend], [factor]] = coordinate.given(point);
            let y = (x[coordinate.index] - centre) * (1.0 / coordinate.scale);
            let (z, slope) = coordinate.shape.invert((y - bend) / factor);
            (point.z[k], point.y[k]) = ([z.clamp(-REACH, REACH)], [y]);
            square += z * z;
            jacobian *= slope * factor;
        }
        self.weigh(point, [square], [jacobian]);
    }

    /// Move x along axis j.
    pub fn shift(&self, j: usize, x: &mut [f64], distance: f64) {
        x[self.coordinates[j].index] += distance * self.coordinates[j].scale;
        for coordinate in &self.coordinates[j + 1..] {
            x[coordinate.index] += distance * coordinate.links[j].axis;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workspace::generator;

    /// Every parameter is away from its plain value.
    fn warped(dimension: usize) -> Proposal {
        let order: Vec<usize> = (0..dimension).rev().collect();
        let mut proposal = Proposal::new(&order, &vec![0.5; dimension], |k, j| if k == j { 1.0 } else { -0.6 });
        for (k, coordinate) in proposal.coordinates.iter_mut().enumerate() {
            coordinate.shape = Shape::new(0.4 - 0.5 * k as f64, 0.05);
            coordinate.links.iter_mut().for_each(|link| (link.bend, link.fan) = (0.2, -0.3));
        }
        proposal
    }

    #[test]
    fn inverting_a_draw_gives_its_density() {
        let (proposal, mut rng) = (warped(3), generator(1, 0));
        let (mut buffer, mut inverted, mut x) = (DrawBuffer::new(3), Mapped::new(3), [0.0; 3]);
        for _ in 0..10_000 {
            buffer.take(&proposal, &mut rng, &mut x);
            proposal.invert(&mut inverted, &x);
            assert!((inverted.log_density[0] - buffer.log_density()).abs() < 1e-9);
        }
    }

    /// If draws follow the density, 1 / density averages to the volume of any region in which it is counted.
    #[test]
    fn draws_follow_the_density() {
        for dimension in 1..=3 {
            let (proposal, mut rng, draws) = (warped(dimension), generator(2, 0), 400_000);
            let (mut buffer, mut x, mut sum, mut squares) =
                (DrawBuffer::new(dimension), vec![0.0; dimension], 0.0, 0.0);
            let constant = std::f64::consts::TAU.powf(0.5 * dimension as f64) / 4f64.powi(dimension as i32);
            for _ in 0..draws {
                buffer.take(&proposal, &mut rng, &mut x);
                let term = if x.iter().all(|x| x.abs() < 2.0) { constant / buffer.log_density().exp() } else { 0.0 };
                (sum, squares) = (sum + term, squares + (term - 1.0).powi(2));
            }
            assert!((sum - f64::from(draws)).abs() < 5.0 * squares.sqrt(), "dimension {dimension}");
        }
    }
}

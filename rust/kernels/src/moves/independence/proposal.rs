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

use serde::{Deserialize, Serialize};

use super::shape::{REACH, Shape};
use crate::expr::variates::{random_gamma, random_normal, random_uniform};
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

/// One coordinate of a point on its way through the map.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Latent {
    /// z, held within the shapes' reach so that one wild draw can neither blow up the map nor mislead the fit.
    pub z: f64,
    y: f64,
}

/// A point as the proposal sees it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Mapped {
    pub latent: Vec<Latent>,
    /// The proposal's density up to a constant, and what that would be without the t.
    pub density: f64,
    pub normal_density: f64,
}

impl Mapped {
    pub fn new(dimension: usize) -> Self {
        Self { latent: vec![Latent::default(); dimension], density: 0.0, normal_density: 0.0 }
    }
}

impl Coordinate {
    /// What the earlier coordinates make of this one: a shift in x, a shift in y, and a factor for its shape.
    #[inline(always)]
    fn given(&self, earlier: &[Latent]) -> (f64, f64, f64) {
        let (mut centre, mut bend, mut fan) = (self.centre, 0.0, 0.0);
        for (link, &Latent { z, y }) in self.links.iter().zip(earlier) {
            centre += link.axis * y;
            bend += link.bend * (z * z - 1.0) + link.lean * (z - y);
            fan += link.fan * z;
        }
        // Any positive factor is valid, and this one is close to exp(fan) and far cheaper.
        let root = 1.0 + 0.25 * if fan > -2.0 { fan } else { -2.0 };
        (centre, bend, (root * root) * (root * root))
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

    /// Set a point's densities, given the squared length of its z.
    #[inline(always)]
    fn weigh(&self, point: &mut Mapped, square: f64, jacobian: f64) {
        let spread = self.freedom() as f64 * WIDE_VARIANCE;
        let (base, power) = (spread / (spread + square), (self.freedom() + self.coordinates.len()) / 2);
        let wide = (0..power).fold(self.wide_weight / jacobian, |product, _| product * base);
        point.normal_density = (-0.5 * square).exp() * (1.0 / jacobian);
        point.density = (1.0 - self.wide_share) * point.normal_density + wide;
    }

    /// Draw x.
    #[inline(always)]
    pub fn draw(&self, rng: &mut Rng, point: &mut Mapped, x: &mut [f64]) {
        let mut radius = 1.0;
        if random_uniform(rng) < self.wide_share {
            let half_freedom = 0.5 * self.freedom() as f64;
            radius = (WIDE_VARIANCE / random_gamma(rng, half_freedom, half_freedom)).sqrt();
        }
        let (latent, mut square, mut jacobian) = (&mut point.latent[..], 0.0, 1.0);
        for (k, coordinate) in self.coordinates.iter().enumerate() {
            let z = radius * random_normal(rng);
            let ((centre, bend, factor), (value, slope)) = (coordinate.given(latent), coordinate.shape.apply(z));
            let y = value * factor + bend;
            x[coordinate.index] = centre + coordinate.scale * y;
            latent[k] = Latent { z: z.clamp(-REACH, REACH), y };
            square += z * z;
            jacobian *= slope * factor;
        }
        self.weigh(point, square, jacobian);
    }

    /// Map x back to z.
    #[inline(always)]
    pub fn invert(&self, point: &mut Mapped, x: &[f64]) {
        let (latent, mut square, mut jacobian) = (&mut point.latent[..], 0.0, 1.0);
        for (k, coordinate) in self.coordinates.iter().enumerate() {
            let (centre, bend, factor) = coordinate.given(latent);
            let y = (x[coordinate.index] - centre) * (1.0 / coordinate.scale);
            let (z, slope) = coordinate.shape.invert((y - bend) / factor);
            latent[k] = Latent { z: z.clamp(-REACH, REACH), y };
            square += z * z;
            jacobian *= slope * factor;
        }
        self.weigh(point, square, jacobian);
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
        let (mut drawn, mut inverted, mut x) = (Mapped::new(3), Mapped::new(3), [0.0; 3]);
        for _ in 0..10_000 {
            proposal.draw(&mut rng, &mut drawn, &mut x);
            proposal.invert(&mut inverted, &x);
            assert!((inverted.density / drawn.density - 1.0).abs() < 1e-9);
        }
    }

    /// If draws follow the density, 1 / density averages to the volume of any region in which it is counted.
    #[test]
    fn draws_follow_the_density() {
        for dimension in 1..=3 {
            let (proposal, mut rng, draws) = (warped(dimension), generator(2, 0), 400_000);
            let (mut point, mut x, mut sum, mut squares) = (Mapped::new(dimension), vec![0.0; dimension], 0.0, 0.0);
            let constant = std::f64::consts::TAU.powf(0.5 * dimension as f64) / 4f64.powi(dimension as i32);
            for _ in 0..draws {
                proposal.draw(&mut rng, &mut point, &mut x);
                let term = if x.iter().all(|x| x.abs() < 2.0) { constant / point.density } else { 0.0 };
                (sum, squares) = (sum + term, squares + (term - 1.0).powi(2));
            }
            assert!((sum - f64::from(draws)).abs() < 5.0 * squares.sqrt(), "dimension {dimension}");
        }
    }
}

//! Now and then, a proposal for one coordinate that is as likely at 1,000 standard deviations as at 10.
//!
//! A move that is tuned to one hill never sees a plateau or another hill far from it, and its chains then agree on a
//! wrong answer. This is an independence step from the density 1 / (1 + |t|), where t counts standard deviations from
//! the mean that warm-up saw. It is nearly always rejected, so it is used sparingly.

use serde::{Deserialize, Serialize};

use super::shelf::Shelf;
use super::walker::{Target, Walker};
use crate::expr::variates::{random_exponential, random_uniform};

const SWEEPS_A_LEAP: u64 = 10;
/// In standard deviations. Vague priors are about this much wider than posteriors.
const REACH: f64 = 1e4;
/// In standard deviations: as far as the move itself often looks.
const NEAR: f64 = 6.0;
/// Sums of terms up to this size are good to a few decimals.
const LARGEST_TERM: f64 = 1e12;
/// The end of warm-up from which the mean and the standard deviation are taken.
const WATCHED_SHARE: f64 = 0.2;
/// The survey for shelves needs to know the hill from so many sweeps, and its cost can grow as the dimension squared.
const LEAST_WATCHED: f64 = 20.0;
const MOST_SURVEYED: usize = 30;

/// Welford's running mean and sum of squares, for each coordinate of a target with one block.
#[derive(Serialize, Deserialize)]
pub struct Hill {
    count: f64,
    pub means: Vec<f64>,
    squares: Vec<f64>,
}

impl Hill {
    fn observe(&mut self, position: &[f64]) {
        self.count += 1.0;
        for ((mean, square), x) in self.means.iter_mut().zip(&mut self.squares).zip(position) {
            let step = x - *mean;
            *mean += step / self.count;
            *square += step * (x - *mean);
        }
    }

    pub fn sd(&self, axis: usize) -> f64 {
        if self.squares[axis] > 0.0 { (self.squares[axis] / self.count).sqrt() } else { 1.0 }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Leap {
    hill: Hill,
    pub shelves: Vec<Shelf>,
}

impl Leap {
    pub fn new(target: &Target) -> Self {
        let zeros = vec![0.0; target.dimension];
        Self { hill: Hill { count: 0.0, means: zeros.clone(), squares: zeros }, shelves: Vec::new() }
    }

    /// Returns whether the chain has moved.
    #[inline(always)]
    pub fn follow(&mut self, walker: &mut Walker) -> bool {
        if walker.clock.warming_up() {
            self.watch(walker);
            return false;
        }
        let has_leapt = walker.clock.sweep.is_multiple_of(SWEEPS_A_LEAP) && self.leap(walker);
        self.shelves.iter().fold(has_leapt, |has_leapt, shelf| has_leapt | shelf.jump(walker, &self.hill))
    }

    fn watch(&mut self, walker: &mut Walker) {
        let left = walker.clock.warmup - walker.clock.sweep;
        if left as f64 <= WATCHED_SHARE * walker.clock.warmup as f64 {
            self.hill.observe(&walker.point.position);
        }
        if left == 1 && self.hill.count >= LEAST_WATCHED && walker.target.dimension <= MOST_SURVEYED {
            self.shelves = Shelf::survey(walker, &self.hill);
        }
    }

    fn leap(&self, walker: &mut Walker) -> bool {
        let axis = (walker.clock.sweep / SWEEPS_A_LEAP) as usize % walker.target.dimension;
        let (mean, sd, mut point) = (self.hill.means[axis], self.hill.sd(axis), walker.point.position.clone());
        let signed = 2.0 * random_uniform(&mut walker.workspace.rng) - 1.0;
        point[axis] = mean + sd * (REACH.powf(signed.abs()) - 1.0).copysign(signed);
        let [from, to] = [walker.point.position[axis], point[axis]].map(|x| 1.0 + (x - mean).abs() / sd);
        from < REACH && jump_to(walker, &point, (to / from).ln(), from.max(to) >= NEAR)
    }
}

/// The Metropolis-Hastings test, given the log of (the density of the reverse proposal / that of this one).
pub fn jump_to(walker: &mut Walker, point: &[f64], log_hastings: f64, is_far: bool) -> bool {
    height_at(walker, point);
    let is_likely = walker.log_ratio(0) + log_hastings > -random_exponential(&mut walker.workspace.rng);
    // Far out, a density can be the small difference of huge terms. Both ends are checked, to stay reversible.
    let is_accurate = |walker: &mut Walker| {
        [&walker.point.position.clone(), point].into_iter().all(|end| {
            height_at(walker, end);
            walker.largest_term() < LARGEST_TERM
        })
    };
    let is_accepted = is_likely && (!is_far || is_accurate(walker));
    if is_accepted {
        walker.accept(0);
    }
    is_accepted
}

/// The log density at a point. Overflow is to be expected far out, and is not counted against the move.
pub fn height_at(walker: &mut Walker, point: &[f64]) -> f64 {
    walker.propose(0).1.copy_from_slice(point);
    let failures = walker.tally().failures;
    walker.evaluate();
    walker.tally().failures = failures;
    walker.charge(60.0, 0.5);
    walker.proposed(0)
}

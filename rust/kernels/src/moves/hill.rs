//! The hill that warm-up saw, and the test for a jump to a point far from it.

use serde::{Deserialize, Serialize};

use super::walker::Walker;
use crate::expr::variates::random_exponential;

/// Sums of terms up to this size are good to a few decimals.
const LARGEST_TERM: f64 = 1e12;

/// Welford's running mean and sum of squares, for each coordinate of a target with one block.
#[derive(Serialize, Deserialize)]
pub struct Hill {
    pub count: f64,
    pub means: Vec<f64>,
    squares: Vec<f64>,
}

impl Hill {
    pub fn new(dimension: usize) -> Self {
        Self { count: 0.0, means: vec![0.0; dimension], squares: vec![0.0; dimension] }
    }

    pub fn observe(&mut self, position: &[f64]) {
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

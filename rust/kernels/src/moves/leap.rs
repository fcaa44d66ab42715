//! Now and then, a proposal for one coordinate that is as likely at 1,000 standard deviations as at 10.
//!
//! A move that is tuned to one hill never sees a plateau or another hill far from it, and its chains then agree on a
//! wrong answer. This is an independence step from the density 1 / (1 + |t|), where t counts standard deviations from
//! the mean that warm-up saw. It is nearly always rejected, so it is used sparingly.

use serde::{Deserialize, Serialize};

use super::hill::{Hill, jump_to};
use super::shelf::Shelf;
use super::walker::{Target, Walker};
use crate::expr::variates::random_uniform;

const SWEEPS_A_LEAP: u64 = 10;
/// In standard deviations. Vague priors are about this much wider than posteriors.
const REACH: f64 = 1e4;
/// In standard deviations: as far as the move itself often looks.
const NEAR: f64 = 6.0;
/// The end of warm-up from which the mean and the standard deviation are taken.
const WATCHED_SHARE: f64 = 0.2;
/// The survey for shelves needs to know the hill from so many sweeps, and its cost can grow as the dimension squared.
const LEAST_WATCHED: f64 = 20.0;
const MOST_SURVEYED: usize = 30;

#[derive(Serialize, Deserialize)]
pub struct Leap {
    hill: Hill,
    pub shelves: Vec<Shelf>,
}

impl Leap {
    pub fn new(target: &Target) -> Self {
        Self { hill: Hill::new(target.dimension), shelves: Vec::new() }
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

//! Slice sampling by stepping out and shrinkage (Neal 2003, figures 3 and 5).
//!
//! One evaluation serves every block, so they go in lock step: each is a small state machine that names the next point
//! it wants, and is told the density there.
//!
//! A search can tell which points it will want for as long as it keeps stepping out, or keeps shrinking. So where
//! lanes are cheap, two evaluations in them serve a whole step.

use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::state::{KernelState, Target, copy};
use crate::costs;
use crate::expr::variates::{random_exponential, random_uniform};
use crate::vector::{LANES, Lanes};
use crate::workspace::Rng;

/// Neal's m.
const MOST_STEPS_OUT: u32 = 16;
/// Each shrinks the interval by about a half, so only a point of zero density gets this far.
const MOST_SHRINKS: u32 = 100;
/// A step takes about this many evaluations.
const USUAL_EVALUATIONS: f64 = 6.0;
/// In lanes it takes two, and may cost a third by displacing the points that another step had there.
const OUTLOOKS: f64 = 3.0;

#[derive(Serialize, Deserialize)]
pub struct Slice {
    /// For each direction of each block.
    widths: Vec<f64>,
    #[serde(skip)]
    searches: Vec<Search>,
}

/// One block's search along a line. Distances are from its current point.
struct Search {
    level: f64,
    width: f64,
    left: f64,
    right: f64,
    steps_left: u32,
    steps_right: u32,
    shrinks: u32,
    /// A whole number x is treated as the floor of x + fraction.
    fraction: Option<f64>,
    distance: f64,
}

impl Slice {
    pub fn new(target: &Target, width: f64) -> Self {
        let width = if target.span > 0.0 { target.span } else { width };
        Self { widths: vec![width; target.count * target.dimension], searches: Vec::new() }
    }

    /// The work of a step along one direction.
    pub fn work(target: &Target) -> f64 {
        let one_by_one = USUAL_EVALUATIONS * (target.density.work() + costs::SLICE_EVALUATION.0);
        target.lane_work.map_or(one_by_one, |work| one_by_one.min(OUTLOOKS * outlook_work(target, work)))
    }

    pub fn transition(&mut self, state: &mut KernelState) {
        for k in 0..state.target.dimension {
            self.along(state, k, |_, proposal, distance| proposal[k] += distance);
        }
        if state.target.span > 0.0 && state.target.count == 1 {
            (1..state.target.dimension).for_each(|_| swap_two(state));
        }
    }

    /// Update every block along its k-th direction, where `shift(block, position, distance)` moves along that.
    pub fn along(&mut self, state: &mut KernelState, k: usize, shift: impl Fn(usize, &mut [f64], f64)) {
        let &Target { count, dimension, discrete, .. } = state.target;
        self.searches.clear();
        for block in 0..count {
            let (log_density, width) = (state.point.log_density[block], self.widths[block * dimension + k]);
            self.searches.push(Search::new(log_density, width, discrete, &mut state.workspace.rng));
        }
        let (mut waiting, mut moved) = (count, 0);
        let lane_work = state.lane_work().map(|work| outlook_work(state.target, work));
        let lane_work = lane_work.filter(|&work| OUTLOOKS * work <= Self::work(state.target));
        let mut foreseen = [f64::NAN; LANES];
        while waiting > 0 {
            for (block, search) in self.searches.iter_mut().enumerate() {
                let (current, proposal, rng) = state.propose(block);
                copy(proposal, current);
                if search.shrinks > 0 {
                    search.choose(rng);
                    shift(block, proposal, search.jump());
                }
            }
            match lane_work {
                Some(work) => look_ahead(state, &self.searches[0], &mut foreseen, work, &shift),
                None => state.evaluate(),
            }
            for (block, search) in self.searches.iter_mut().enumerate().filter(|(_, search)| search.shrinks > 0) {
                if search.learn(state.proposed(block)) {
                    state.accept(block);
                    moved += 1;
                }
                waiting -= usize::from(search.shrinks == 0);
            }
            state.charge(costs::SLICE_EVALUATION);
        }
        if state.clock.warming_up() && state.target.span == 0.0 {
            let gain = 1.0 / (2.0 + state.clock.settled().unwrap_or(0) as f64 / 2.0);
            for (block, search) in self.searches.iter().enumerate() {
                if state.point.log_density[block] > f64::NEG_INFINITY {
                    // A slice through a normal density is about three mean jumps wide.
                    let width = search.width + gain * (3.0 * search.jump().abs() - search.width);
                    self.widths[block * dimension + k] = width.clamp(if discrete { 1.0 } else { 1e-100 }, 1e100);
                }
            }
        }
        state.tally().proposals += count as u64;
        state.tally().accepted += f64::from(moved);
    }
}

/// The work of looking ahead once, given that of a density in lanes.
fn outlook_work(target: &Target, lane_work: f64) -> f64 {
    LANES as f64 * (lane_work + 8.0 + target.dimension as f64)
}

/// Look up the density at the search's chosen point, after evaluating its outlook if that point was not `foreseen`.
fn look_ahead(
    state: &mut KernelState,
    search: &Search,
    foreseen: &mut Lanes,
    work: f64,
    shift: impl Fn(usize, &mut [f64], f64),
) {
    let lane = foreseen.iter().position(|&jump| jump == search.jump()).unwrap_or_else(|| {
        *foreseen = search.outlook(&state.workspace.rng);
        let mut positions = vec![[0.0; LANES]; state.target.dimension];
        let mut point = state.point.position.clone();
        for (lane, &jump) in foreseen.iter().enumerate() {
            point.copy_from_slice(&state.point.position);
            shift(0, &mut point, jump);
            positions.iter_mut().zip(&point).for_each(|(lanes, &x)| lanes[lane] = x);
        }
        state.evaluate_ahead(&positions);
        state.workspace.spend(work);
        0
    });
    state.look_up(lane);
}

/// Propose to swap the values of two coordinates (Brown, Vannucci and Fearn 1998).
///
/// Of two competing indicators, one may be able to turn on only as the other turns off.
fn swap_two(state: &mut KernelState) {
    let (current, proposal, rng) = state.propose(0);
    let [first, second] = [(); 2].map(|()| rng.random_range(0..current.len()));
    if current[first] != current[second] {
        copy(proposal, current);
        proposal.swap(first, second);
        state.evaluate();
        if state.log_ratio(0) > -random_exponential(&mut state.workspace.rng) {
            state.accept(0);
        }
    }
}

impl Search {
    fn new(log_density: f64, width: f64, discrete: bool, rng: &mut Rng) -> Self {
        let (left, steps_left) = (-width * random_uniform(rng), rng.random_range(0..MOST_STEPS_OUT));
        Self {
            level: log_density - random_exponential(rng),
            width,
            left,
            right: left + width,
            steps_left,
            steps_right: MOST_STEPS_OUT - 1 - steps_left,
            shrinks: MOST_SHRINKS,
            fraction: discrete.then(|| random_uniform(rng)),
            distance: 0.0,
        }
    }

    fn choose(&mut self, rng: &mut Rng) {
        self.distance = if self.steps_left > 0 {
            self.left
        } else if self.steps_right > 0 {
            self.right
        } else {
            self.left + (self.right - self.left) * random_uniform(rng)
        };
    }

    /// This jump and the next ones, if stepping out goes on to its limit and no shrinking succeeds.
    fn outlook(&self, rng: &Rng) -> Lanes {
        let (mut search, mut rng) = (Self { shrinks: u32::MAX, ..*self }, rng.clone());
        std::array::from_fn(|_| {
            let (jump, is_stepping_out) = (search.jump(), search.steps_left + search.steps_right > 0);
            search.learn(if is_stepping_out { f64::INFINITY } else { f64::NEG_INFINITY });
            search.choose(&mut rng);
            jump
        })
    }

    fn jump(&self) -> f64 {
        self.fraction.map_or(self.distance, |fraction| (self.distance + fraction).floor())
    }

    /// Take in the log density at the chosen point. Returns whether that point is the new state.
    fn learn(&mut self, log_density: f64) -> bool {
        let inside = log_density > self.level;
        if self.steps_left > 0 {
            (self.left, self.steps_left) =
                if inside { (self.left - self.width, self.steps_left - 1) } else { (self.left, 0) };
        } else if self.steps_right > 0 {
            (self.right, self.steps_right) =
                if inside { (self.right + self.width, self.steps_right - 1) } else { (self.right, 0) };
        } else if inside {
            self.shrinks = 0;
            return true;
        } else {
            self.shrinks -= 1;
            if self.distance < 0.0 { self.left = self.distance } else { self.right = self.distance }
        }
        false
    }
}

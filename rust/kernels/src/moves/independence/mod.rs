//! Independence Metropolis-Hastings (Tierney 1994) from a proposal that is fitted in warm-up.
//!
//! A good fit gives nearly independent draws for one density each. Warm-up starts from a normal approximation
//! (`laplace`) and refines it batch by batch (`fit`). Afterwards a sweep is a fixed number of proposals and, on a fixed
//! schedule, a slice step along a fitted axis, so that a poor fit or a far tail cannot freeze the chain.
//!
//! A fitted proposal can miss a thin ridge and still look well mixed. `Method::IndependenceAndSlice` also takes slice
//! steps along the target's own coordinates: each in every sweep if the density is cheap or the fit is poor, and
//! otherwise less often.
//!
//! The tuning constants here and in `fit` were chosen for the most effective draws for their work, on a range of
//! skewed, curved and collinear targets of 1 to 15 dimensions. The optimum is broad.

mod fit;
mod laplace;
mod proposal;
mod shape;

use serde::{Deserialize, Serialize};

use self::fit::Mismatch;
use self::laplace::laplace;
use self::proposal::{DrawBuffer, EXPLORING_SHARE, Proposal, Single};
use super::slice::Slice;
use super::state::{KernelState, Target};
use crate::costs;
use crate::expr::variates::random_exponential;
use crate::program::Method;

const MOST_PROPOSALS: u32 = 6;
/// A block whose acceptance rate is below this looks for its mode again.
const LOST: f64 = 0.15;
/// Below this rate of rejection, a density of more than this work is not worth extra proposals in warm-up.
const GOOD_FIT: f64 = 0.2;
const DEAR_DENSITY: f64 = 3e3;
/// About this share of the t's draws are rejected, however good the fit.
const WIDE_REJECTED: f64 = 0.6;
/// The work a sweep that slice steps along the coordinates get, however good the fit: 30 ms in a usual run.
const RIDGE_WORK: f64 = 4e3;

#[derive(Serialize, Deserialize)]
pub struct Independence {
    blocks: Vec<Block>,
    proposals_per_sweep: u32,
    along_axes: Slices,
    along_coordinates: Slices,
    batch: Batch,
    /// Whether every block's `current` belongs to its position and its proposal.
    mapped: bool,
}

/// Slice steps on a fixed schedule, along each direction in turn.
#[derive(Serialize, Deserialize)]
struct Slices {
    slice: Slice,
    per_sweep: f64,
    owed: f64,
    next: usize,
}

impl Slices {
    fn new(target: &Target, width: f64) -> Self {
        Self { slice: Slice::new(target, width), per_sweep: 0.0, owed: 0.0, next: 0 }
    }

    /// Take this sweep's steps, where `shift(direction, block, position, distance)` moves. Returns whether there were any.
    #[inline(always)]
    fn take(&mut self, state: &mut KernelState, shift: impl Fn(usize, usize, &mut [f64], f64)) -> bool {
        self.owed += self.per_sweep;
        let any = self.owed >= 1.0;
        while self.owed >= 1.0 {
            let direction = self.next;
            self.slice.along(state, direction, |block, x, distance| shift(direction, block, x, distance));
            (self.owed, self.next) = (self.owed - 1.0, (direction + 1) % state.target.dimension);
        }
        any
    }
}

#[derive(Clone, Serialize, Deserialize)]
struct Block {
    proposal: Proposal,
    buffer: DrawBuffer,
    current: Single,
    candidate: Single,
    mismatch: Mismatch,
    /// Batches since the proposal was last made afresh, and running means of their acceptance and inefficiency.
    batches: u32,
    acceptance: f64,
    inefficiency: f64,
}

/// The steps since the last refit.
#[derive(Default, Serialize, Deserialize)]
struct Batch {
    number: u32,
    proposals: u32,
    sweeps: u32,
    /// The chain's work outside this move's proposals and slices, and the count from which that is measured.
    other_work: f64,
    work_at_exit: f64,
}

impl Block {
    fn new(proposal: Proposal) -> Self {
        let dimension = proposal.coordinates.len();

        Self {
            proposal,
            buffer: DrawBuffer::new(dimension),
            current: Single::new(dimension),
            candidate: Single::new(dimension),
            mismatch: Mismatch::new(dimension),
            batches: 0,
            acceptance: 0.0,
            inefficiency: 1.0,
        }
    }

    /// Improve the proposal from the last batch. Returns the constant rejection rate that would be as inefficient.
    fn refit(&mut self, last: bool) -> f64 {
        let mut mismatch = std::mem::replace(&mut self.mismatch, Mismatch::new(self.current.z.len()));
        mismatch.leave(&self.current);
        self.batches += 1;
        let batches = f64::from(self.batches);
        self.acceptance += (mismatch.acceptance() - self.acceptance) / batches.min(3.0);
        self.inefficiency += (mismatch.inefficiency() - self.inefficiency) / batches.min(4.0);
        mismatch.correct(&mut self.proposal, (6.0 / batches).min(0.8));

        // Too wide costs a few rejections and too narrow a long stay, so the worse the fit, the more it errs wide.
        let misfit = (1.0 - 2.0 / (1.0 + self.inefficiency) - WIDE_REJECTED * self.proposal.wide_share()).max(0.0);
        self.proposal.set_wide_share((0.6 * misfit).clamp(if last { 0.02 } else { EXPLORING_SHARE }, 0.3));
        if last {
            self.proposal.widen(1.0 + 0.4 * misfit / self.current.z.len() as f64);
        }
        self.buffer.discard();
        (misfit + WIDE_REJECTED * self.proposal.wide_share()).min(0.999)
    }
}

impl Independence {
    pub fn new(target: &Target) -> Self {
        let order: Vec<usize> = (0..target.dimension).collect();
        let standard = Proposal::new(&order, &vec![0.0; target.dimension], |k, j| f64::from(k == j));
        Self {
            blocks: vec![Block::new(standard); target.count],
            proposals_per_sweep: 1,
            along_axes: Slices { per_sweep: target.dimension as f64, ..Slices::new(target, 3.0) },
            along_coordinates: Slices::new(target, 1.0),
            batch: Batch::default(),
            mapped: false,
        }
    }

    pub fn transition(&mut self, state: &mut KernelState) {
        let warming_up = state.clock.warming_up();
        if warming_up {
            self.begin_warmup_sweep(state);
        }
        let sliced =
            self.along_axes.take(state, |axis, b, x, distance| self.blocks[b].proposal.shift(axis, x, distance))
                | self.along_coordinates.take(state, |k, _, x, distance| x[k] += distance);
        if sliced || state.displaced || !self.mapped {
            self.map(state);
        }
        for _ in 0..self.proposals_per_sweep {
            self.propose(state, warming_up);
        }
        if warming_up {
            self.end_warmup_sweep(state);
        }
    }

    fn map(&mut self, state: &mut KernelState) {
        let target = state.target;
        for (b, Block { proposal, current, mismatch, .. }) in self.blocks.iter_mut().enumerate() {
            mismatch.leave(current);
            proposal.invert(current, &state.point.position[target.block(b)]);
        }
        state.charge(costs::invert_proposal(target.dimension as f64));
        self.mapped = true;
    }

    #[inline(always)]
    fn propose(&mut self, state: &mut KernelState, learn: bool) {
        for (b, Block { proposal, buffer, .. }) in self.blocks.iter_mut().enumerate() {
            let (_, x, rng) = state.propose(b);
            buffer.take(proposal, rng, x);
        }
        self.evaluate(state);
        for (b, Block { buffer, current, candidate, mismatch, .. }) in self.blocks.iter_mut().enumerate() {
            let log_ratio = state.log_ratio(b) + (current.log_density[0] - buffer.log_density());
            let accepted = log_ratio > -random_exponential(&mut state.workspace.rng);
            state.decide(b, accepted);
            if learn {
                buffer.describe(candidate);
                mismatch.observe(current, candidate, log_ratio.exp(), accepted);
                if accepted {
                    std::mem::swap(current, candidate);
                }
            }
            if accepted {
                current.log_density = [buffer.log_density()];
            }
        }
        let work = costs::independence_proposals(state.target.count, state.target.dimension);
        state.workspace.spend(work * if learn { 2.0 } else { 1.0 });
    }

    /// The density of the draw that was just taken. In lanes it is computed for a whole buffer of draws at once.
    #[inline(always)]
    fn evaluate(&self, state: &mut KernelState) {
        let Some(work) = state.lane_work() else { return state.evaluate() };
        let buffer = &self.blocks[0].buffer;
        if !state.is_ahead(buffer.left) {
            state.evaluate_ahead(&buffer.x);
        }
        state.look_up(buffer.left);
        state.workspace.spend(work);
    }

    /// Look for the mode at the start, and again if need be. In a Gibbs sweep the first fit was to a conditional
    /// given the other nodes' initial values, so it is always replaced.
    fn begin_warmup_sweep(&mut self, state: &mut KernelState) {
        let (target, sweep, warmup) = (state.target, state.clock.sweep, state.clock.warmup);
        let again = if target.cached { 0.0 } else { target.density.work() };
        self.batch.other_work +=
            if sweep == 0 { 0.0 } else { state.workspace.work() - self.batch.work_at_exit + again };
        let first_review = if target.cached { warmup / 40 } else { warmup / 10 };
        if ![0, first_review, warmup / 10, warmup / 3].contains(&sweep) {
            return;
        }
        let all = sweep == 0 || !target.cached && sweep == warmup / 10;
        let chosen: Vec<bool> =
            self.blocks.iter().map(|block| all || block.batches > 0 && block.acceptance < LOST).collect();
        if chosen.contains(&true) {
            for (block, proposal) in self.blocks.iter_mut().zip(laplace(state, &chosen)) {
                if let Some(proposal) = proposal {
                    *block = Block::new(proposal);
                }
            }
            // A mode is no typical draw, and could mislead the other steps of a sweep.
            self.along_axes.owed += target.dimension as f64;
        }
        if all {
            self.batch = Batch::default();
            self.schedule(target, 0.4, true);
        }
    }

    fn end_warmup_sweep(&mut self, state: &mut KernelState) {
        let (target, left) = (state.target, state.clock.warmup - state.clock.sweep - 1);
        self.batch.sweeps += 1;
        self.batch.proposals += self.proposals_per_sweep;
        // A batch has about one proposal for every two parameters. Later ones are longer, to resolve finer mismatches.
        let dimension = target.dimension as f64;
        let size = (12.0 + 0.6 * dimension * (dimension + 4.0)) * (1.0 + 0.2 * f64::from(self.batch.number));
        let full = f64::from(self.batch.proposals) >= size && 2 * left >= u64::from(self.batch.sweeps);
        if full || left == 0 {
            let mut rates: Vec<f64> = self.blocks.iter_mut().map(|block| block.refit(left == 0)).collect();
            state.charge(costs::refit_proposal(dimension));
            // The slowest coordinate sets a run's length, so the schedule serves the worst blocks but for a few.
            let (_, &mut rejection, _) = rates.select_nth_unstable_by(target.count / 20, |a, b| b.total_cmp(a));
            self.schedule(target, rejection, left > 0);
            self.batch = Batch { number: self.batch.number + 1, ..Batch::default() };
            self.mapped = false;
        }
        self.batch.work_at_exit = state.workspace.work();
    }

    /// Choose what a sweep does, from the rate of rejection and the work that the rest of a sweep takes.
    fn schedule(&mut self, target: &Target, rejection: f64, warming_up: bool) {
        let dimension = target.dimension as f64;
        let slice_work = Slice::work(target);
        self.along_axes.per_sweep = (dimension * rejection.powi(8)).max(0.01);
        if target.method == Method::IndependenceAndSlice {
            let wanted = (dimension * (2.0 * rejection).powi(4)).max(RIDGE_WORK / slice_work);
            self.along_coordinates.per_sweep = wanted.clamp(0.02, dimension);
        }
        let density_work = target.lane_work.unwrap_or(target.density.work());
        if warming_up {
            // There is more to learn in many dimensions, and while the fit is poor.
            let wanted = ((dimension / 4.0 + 2.5 * rejection).ceil() as u32).min(MOST_PROPOSALS);
            self.proposals_per_sweep = if rejection < GOOD_FIT && density_work > DEAR_DENSITY { 1 } else { wanted };
            return;
        }
        // Staying put with probability s gives (1 - s) / (1 + s) effective draws a sweep. Warm-up has not met the
        // stickiest points, and in a usual run a kept sweep also pays for two densities in warm-up and the search.
        let stay = |proposals: u32| rejection.powf(0.8 * f64::from(proposals));
        let other_work = self.batch.other_work / f64::from(self.batch.sweeps) + costs::KEPT_SWEEP;
        let proposal_work = costs::independence_proposals(target.count, target.dimension);
        let slices_work = (self.along_axes.per_sweep + self.along_coordinates.per_sweep) * slice_work;
        let overhead = 2.0 + (slices_work + other_work) / (density_work + proposal_work);
        let efficiency = |k: u32| (1.0 - stay(k)) / (1.0 + stay(k)) / (f64::from(k) + overhead);
        self.proposals_per_sweep =
            (1..MOST_PROPOSALS).find(|&k| efficiency(k) >= efficiency(k + 1)).unwrap_or(MOST_PROPOSALS);
    }
}

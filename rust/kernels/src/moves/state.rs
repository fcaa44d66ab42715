//! What every move needs: a target, the current point, and ways to propose, evaluate and accept.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Clock;
use crate::code::{Code, LaneArena, Loader};
use crate::costs::{self, BlockCost};
use crate::program::{self, Method};
use crate::validate::{Invalid, require, span};
use crate::vector::Lanes;
use crate::workspace::{Rng, Tally, Workspace};

/// Raise this when a move's saved fields change, so that older snapshots are refused and not misread.
const SNAPSHOT_FORMAT: usize = 3;

/// `count` independent densities, each of `dimension` coordinates.
pub struct Target {
    pub method: Method,
    pub count: usize,
    pub dimension: usize,
    pub discrete: bool,
    pub span: f64,
    pub cached: bool,
    pub density: Code,
    pub gradient: Code,
    /// The work of a density in lanes, if points that are known ahead should be evaluated there.
    pub lane_work: Option<f64>,
    /// The first instructions of `density`: as many as `gradient` needs.
    forward_pass: Code,
    position: Range<usize>,
    log_density: Range<usize>,
    slope: Range<usize>,
    /// The addresses of arrays that the density computes and later steps read, which must be left at the current point.
    carried: Vec<usize>,
    tally: usize,
}

impl Target {
    pub fn new(method: Method, target: &program::Target, tally: usize, loader: &mut Loader) -> Result<Self, Invalid> {
        let &program::Target { count, dimension, discrete, cached, .. } = target;
        let size = count.saturating_mul(dimension);
        let (position, log_density) = (span(target.position, size), span(target.log_density, count));
        let uses_gradient = matches!(method, Method::Elliptical | Method::Hamiltonian | Method::Nuts);
        let slope = if uses_gradient { span(target.slope, size) } else { 0..0 };
        let carried: Vec<_> = target.carried.iter().map(|&(address, size)| span(address, size)).collect();
        let inside =
            [&position, &log_density, &slope].into_iter().chain(&carried).all(|at| at.end <= loader.arena_size);
        require(inside, "a Target is outside the arena")?;
        require((0.0..f64::INFINITY).contains(&target.span), "a Target's span must be finite and not negative")?;
        require(size > 0, "a Target needs at least one coordinate")?;
        require(tally < loader.tallies, "a Move's tally is out of range")?;
        require(count == 1 || carried.is_empty(), "only a Target with one block can carry arrays")?;
        require(count == 1 || !uses_gradient, "a move with gradients needs a Target with one block")?;
        require(!discrete || matches!(method, Method::Metropolis | Method::Slice), "this move cannot be discrete")?;
        let (density, gradient) = (loader.load(&target.density)?, loader.load(&target.gradient)?);
        require(target.value_only <= target.density.len(), "a Target's value_only is longer than its density")?;
        let needed = if uses_gradient { target.density.len() - target.value_only } else { 0 };
        let carried: Vec<usize> = carried.into_iter().flatten().collect();
        let lane_work = (cached && count == 1).then(|| density.lane_work() + costs::from_lane(carried.len()));
        Ok(Self {
            lane_work: lane_work.filter(|&work| costs::lanes_pay(work, density.work())),
            method,
            count,
            dimension,
            discrete,
            span: target.span,
            cached,
            density,
            gradient,
            forward_pass: loader.load(&target.density[..needed])?,
            position,
            log_density,
            slope,
            carried,
            tally,
        })
    }

    /// Every size that a move's own arrays depend on.
    pub fn layout(&self) -> [usize; 5] {
        [SNAPSHOT_FORMAT, self.method as usize, self.count, self.dimension, self.carried.len()]
    }

    /// The coordinates of one block among those of all.
    #[inline(always)]
    pub fn block(&self, block: usize) -> Range<usize> {
        block * self.dimension..(block + 1) * self.dimension
    }
}

/// The current point of every block, with what was computed there.
#[derive(Serialize, Deserialize)]
pub struct Point {
    pub position: Vec<f64>,
    pub log_density: Vec<f64>,
    carried: Vec<f64>,
    /// The densities at points that a move will soon want.
    #[serde(skip)]
    ahead: Option<LaneArena>,
}

impl Point {
    pub fn new(target: &Target) -> Self {
        let zeros = |size: usize| vec![0.0; size];
        Self {
            position: zeros(target.position.len()),
            log_density: zeros(target.count),
            carried: zeros(target.carried.len()),
            ahead: None,
        }
    }
}

/// The state that a Markov kernel works on during one transition. Proposals are written straight into the arena.
pub struct KernelState<'a> {
    pub target: &'a Target,
    pub point: &'a mut Point,
    pub clock: Clock,
    pub workspace: &'a mut Workspace,
    /// Whether another step has changed the position since the last transition.
    pub displaced: bool,
    /// Whether the carried arrays in the arena are those of the current point.
    carrying: bool,
}

impl<'a> KernelState<'a> {
    #[inline(always)]
    pub fn start(target: &'a Target, workspace: &'a mut Workspace, point: &'a mut Point, clock: Clock) -> Self {
        let mut state = Self { target, point, clock, workspace, displaced: false, carrying: false };
        if state.is_fresh() {
            state.point.ahead = None;
            state.displaced = state.point.position != state.workspace.arena[target.position.clone()];
            state.evaluate();
            (0..target.count).for_each(|block| state.accept(block));
        }
        state
    }

    /// Whether the density may differ from that of the last transition, so that `start` has just evaluated it.
    pub fn is_fresh(&self) -> bool {
        self.clock.sweep == 0 || self.clock.relearned || !self.target.cached
    }

    /// A block's current position, the place for its proposal, and the generator to make it with.
    #[inline(always)]
    pub fn propose(&mut self, block: usize) -> (&[f64], &mut [f64], &mut Rng) {
        let Range { start, end } = self.target.block(block);
        let first = self.target.position.start;
        (
            &self.point.position[start..end],
            &mut self.workspace.arena[first + start..first + end],
            &mut self.workspace.rng,
        )
    }

    /// Compute the density of every block's proposal.
    #[inline(always)]
    pub fn evaluate(&mut self) {
        self.target.density.run(self.workspace);
        self.count_evaluation();
    }

    /// The work of a density in lanes, if they pay and the density is not still changing.
    pub fn lane_work(&self) -> Option<f64> {
        self.target.lane_work.filter(|_| !self.is_fresh())
    }

    /// Compute the density at a position in each lane. The caller counts the work.
    pub fn evaluate_ahead(&mut self, positions: &[Lanes]) {
        let arena = self.point.ahead.get_or_insert_with(|| LaneArena::new(&self.workspace.arena));
        arena.lanes()[self.target.position.clone()].copy_from_slice(positions);
        self.target.density.run_in_lanes(arena, self.workspace);
    }

    /// Whether `evaluate_ahead` last had the proposal in this lane.
    #[inline(always)]
    pub fn is_ahead(&mut self, lane: usize) -> bool {
        let Some(ahead) = &mut self.point.ahead else { return false };
        let (lanes, position) = (ahead.lanes(), self.target.position.clone());
        position.into_iter().all(|address| lanes[address][lane] == self.workspace.arena[address])
    }

    /// Like `evaluate`, for a proposal that `evaluate_ahead` had in this lane.
    #[inline(always)]
    pub fn look_up(&mut self, lane: usize) {
        let lanes = self.point.ahead.as_mut().expect("points were evaluated ahead").lanes();
        let (arena, log_density) = (self.workspace.arena.as_mut_slice(), self.target.log_density.start);
        arena[log_density] = lanes[log_density][lane];
        self.target.carried.iter().for_each(|&address| arena[address] = lanes[address][lane]);
        self.count_evaluation();
    }

    #[inline(always)]
    fn count_evaluation(&mut self) {
        let log_densities = &self.workspace.arena[self.target.log_density.clone()];
        let failures = log_densities.iter().filter(|x| x.is_nan() || **x == f64::INFINITY).count();
        let tally = self.tally();
        tally.evaluations += 1;
        tally.failures += failures as u64;
        self.carrying = false;
    }

    /// Compute the gradient at the position that was evaluated last.
    pub fn differentiate(&mut self) -> &[f64] {
        self.target.gradient.run(self.workspace);
        self.slope()
    }

    /// Compute the gradient at the proposal, and the density too if `with_density`.
    pub fn differentiate_proposal(&mut self, with_density: bool) -> &[f64] {
        if with_density {
            self.evaluate();
        } else {
            self.target.forward_pass.run(self.workspace);
            self.tally().evaluations += 1;
            self.carrying = false;
        }
        self.differentiate()
    }

    /// The gradient that was computed last.
    pub fn slope(&self) -> &[f64] {
        &self.workspace.arena[self.target.slope.clone()]
    }

    /// Move a target's only block to a position that was evaluated earlier.
    pub fn go_to(&mut self, position: &[f64], log_density: f64) {
        self.point.position.copy_from_slice(position);
        self.point.log_density[0] = log_density;
        if !self.target.carried.is_empty() {
            self.stay();
            self.evaluate();
            self.accept(0);
        }
    }

    /// The log density that was evaluated last, with -inf in place of a numerical failure.
    #[inline(always)]
    pub fn proposed(&self, block: usize) -> f64 {
        let log_density = self.workspace.arena[self.target.log_density.start + block];
        if log_density < f64::INFINITY { log_density } else { f64::NEG_INFINITY }
    }

    /// The log of (proposed density / current density), and -inf if both are zero.
    #[inline(always)]
    pub fn log_ratio(&self, block: usize) -> f64 {
        (self.proposed(block) - self.point.log_density[block]).max(f64::NEG_INFINITY)
    }

    /// Move a block to the position that was evaluated last.
    #[inline(always)]
    pub fn accept(&mut self, block: usize) {
        let (arena, coordinates) = (self.workspace.arena.as_slice(), self.target.block(block));
        copy(&mut self.point.position[coordinates.clone()], &arena[self.target.position.start + coordinates.start..]);
        self.point.log_density[block] = self.proposed(block);
        self.point.carried.iter_mut().zip(&self.target.carried).for_each(|(saved, &address)| *saved = arena[address]);
        self.carrying = true;
    }

    /// Accept or reject a block's proposal, and count it.
    #[inline(always)]
    pub fn decide(&mut self, block: usize, accepted: bool) {
        self.tally().proposals += 1;
        if accepted {
            self.tally().accepted += 1.0;
            self.accept(block);
        }
    }

    #[inline(always)]
    pub fn tally(&mut self) -> &mut Tally {
        &mut self.workspace.tallies[self.target.tally]
    }

    /// Count a move's own arithmetic, for all of the blocks.
    #[inline(always)]
    pub fn charge(&mut self, BlockCost(per_block, per_coordinate): BlockCost) {
        self.workspace.spend(self.target.count as f64 * (per_block + per_coordinate * self.target.dimension as f64));
    }

    /// Put every block's proposal back at its current position.
    #[inline(always)]
    fn stay(&mut self) {
        copy(&mut self.workspace.arena[self.target.position.clone()], &self.point.position);
    }

    /// End the transition, leaving the current point and its carried arrays in the arena.
    #[inline(always)]
    pub fn finish(mut self) {
        self.stay();
        if !self.carrying {
            let arena = self.workspace.arena.as_mut_slice();
            self.point.carried.iter().zip(&self.target.carried).for_each(|(&saved, &address)| arena[address] = saved);
        }
        self.workspace.spend(costs::finish_move(self.point.carried.len()));
    }
}

/// Fill `to` from the start of `from`. Most copies here are of one or two numbers, too few to be worth a call.
#[inline(always)]
pub fn copy(to: &mut [f64], from: &[f64]) {
    match to {
        [a] => *a = from[0],
        [a, b] => (*a, *b) = (from[0], from[1]),
        _ => to.copy_from_slice(&from[..to.len()]),
    }
}

//! The Laplace approximation (Tierney and Kadane 1986): a normal at the mode, which Newton's method finds.
//!
//! Finite differences are taken along axes that the last Hessian made about one standard deviation long and
//! uncorrelated, so neither the scales of the coordinates nor their collinearity harm the next.
//! All blocks go in lock step.

use nalgebra::{DMatrix, DVector};

use super::proposal::Proposal;
use crate::costs;
use crate::moves::state::KernelState;

const MOST_ITERATIONS: usize = 50;
/// For resizing an axis, and for a line search.
const MOST_TRIES: usize = 16;
/// An axis may grow by 1 / sqrt(this) in one iteration. A Hessian by differences cannot resolve much less.
const LEAST_CURVATURE: f64 = 1e-3;
/// A rise in log density too small to matter.
const NO_GAIN: f64 = 0.1;

/// One block's search for its mode.
struct Optimiser {
    point: DVector<f64>,
    log_density: f64,
    axes: DMatrix<f64>,
    /// The gradient and minus the Hessian, with the axes as units.
    slope: DVector<f64>,
    curvature: DMatrix<f64>,
    /// For each coordinate, the root of the largest curvature that it has had.
    sharpest: DVector<f64>,
    is_active: bool,
    /// Iterations that gained next to nothing.
    stalls: u32,
}

/// The step for differences, in axes: short enough to be local, and long enough to outweigh rounding error.
fn difference_step(log_density: f64) -> f64 {
    (1e-9 * log_density.abs()).max(0.05).sqrt()
}

/// Move the chosen blocks to their modes, and return a proposal for each of them that has a usable one.
pub fn laplace(state: &mut KernelState, chosen: &[bool]) -> Vec<Option<Proposal>> {
    let (target, n) = (state.target, state.target.dimension);
    let chosen: Vec<bool> = chosen
        .iter()
        .zip(&state.point.log_density)
        .map(|(&chosen, log_density)| chosen && log_density.is_finite())
        .collect();
    let new = |block: usize| Optimiser {
        point: DVector::from_column_slice(&state.point.position[target.block(block)]),
        log_density: state.point.log_density[block],
        axes: DMatrix::identity(n, n) * (difference_step(0.0) / difference_step(state.point.log_density[block])),
        slope: DVector::zeros(n),
        curvature: DMatrix::identity(n, n),
        sharpest: DVector::zeros(n),
        is_active: chosen[block],
        stalls: 0,
    };
    let mut optimisers: Vec<Optimiser> = (0..target.count).map(new).collect();
    for _ in 0..MOST_ITERATIONS {
        if !optimisers.iter().any(|optimiser| optimiser.is_active) {
            break;
        }
        (0..n).for_each(|k| measure_axis(state, &mut optimisers, k));
        (0..n).for_each(|k| (0..k).for_each(|j| measure_pair(state, &mut optimisers, k, j)));
        line_search(state, &mut optimisers);
    }
    let proposals = fit(state, &mut optimisers, &chosen);
    rises(state, &optimisers, |_, _, _| {});
    (0..target.count).for_each(|block| state.accept(block));
    proposals
}

/// How far each block's log density rises when `shift` moves its point. It sees only blocks that are still active.
fn rises(state: &mut KernelState, optimisers: &[Optimiser], shift: impl Fn(usize, &Optimiser, &mut [f64])) -> Vec<f64> {
    for (block, optimiser) in optimisers.iter().enumerate() {
        let (_, proposal, _) = state.propose(block);
        proposal.copy_from_slice(optimiser.point.as_slice());
        if optimiser.is_active {
            shift(block, optimiser, proposal);
        }
    }
    state.evaluate();
    state.charge(costs::FINITE_DIFFERENCE);
    optimisers.iter().enumerate().map(|(block, optimiser)| state.proposed(block) - optimiser.log_density).collect()
}

fn add<'a>(point: &mut [f64], distance: f64, direction: impl IntoIterator<Item = &'a f64>) {
    point.iter_mut().zip(direction).for_each(|(x, direction)| *x += distance * direction);
}

/// The slope and curvature along axis k, which is first resized until it is roughly one standard deviation.
fn measure_axis(state: &mut KernelState, optimisers: &mut [Optimiser], k: usize) {
    let mut shrunk = vec![false; optimisers.len()];
    for _ in 0..MOST_TRIES {
        let [up, down] = [1.0, -1.0].map(|sign| {
            rises(state, optimisers, |_, o, x| add(x, sign * difference_step(o.log_density), o.axes.column(k)))
        });
        let mut resized = false;
        for (block, optimiser) in optimisers.iter_mut().enumerate().filter(|(_, optimiser)| optimiser.is_active) {
            let slope = (up[block] - down[block]) / (2.0 * difference_step(optimiser.log_density));
            let curvature = -(up[block] + down[block]) / difference_step(optimiser.log_density).powi(2);
            let length = curvature.abs().sqrt();
            let factor = if length > 3.0 {
                shrunk[block] = true;
                (1.0 / length).max(0.05)
            } else if length.max(slope.abs()) < 0.3 && !shrunk[block] {
                (1.0 / length.max(slope.abs())).min(30.0)
            } else {
                (optimiser.slope[k], optimiser.curvature[(k, k)]) = (slope, curvature);
                continue;
            };
            optimiser.axes.column_mut(k).scale_mut(factor);
            (optimiser.slope[k], optimiser.curvature[(k, k)], resized) = (0.0, 1.0, true);
        }
        if !resized {
            return;
        }
    }
}

/// The mixed curvature, from one more point and what is known along the two axes.
fn measure_pair(state: &mut KernelState, optimisers: &mut [Optimiser], k: usize, j: usize) {
    let both = rises(state, optimisers, |_, o, x| {
        [k, j].into_iter().for_each(|i| add(x, difference_step(o.log_density), o.axes.column(i)))
    });
    for (optimiser, rise) in optimisers.iter_mut().zip(both) {
        let difference_step = difference_step(optimiser.log_density);
        let alone = |i: usize| {
            difference_step * optimiser.slope[i] - 0.5 * difference_step * difference_step * optimiser.curvature[(i, i)]
        };
        let mixed = (alone(k) + alone(j) - rise) / (difference_step * difference_step);
        let mixed = if mixed.is_finite() { mixed } else { 0.0 };
        (optimiser.curvature[(k, j)], optimiser.curvature[(j, k)]) = (mixed, mixed);
    }
}

/// Newton's step, as a sum of parts that each lead uphill.
struct Step {
    parts: DMatrix<f64>,
    /// Each part's size over the largest, in units of the narrowest widths that the coordinates have had.
    sizes: DVector<f64>,
    arrives: bool,
}

impl Step {
    /// Take a multiple of the step. Below 1, each part is cut only to that share of the largest, as in a trust region.
    /// Otherwise one direction that has become flat, as a vanishing probability's does, would hold back all the others.
    fn take(&self, point: &mut [f64], length: f64) {
        for (part, size) in self.parts.column_iter().zip(&self.sizes) {
            add(point, (length / size).min(length.max(1.0)), part);
        }
    }
}

/// New axes and a Newton step. Negative curvature is turned positive, so that the step always leads uphill (Nocedal
/// and Wright 2006, section 3.4). The units for a trust region are those of Moré (1978).
fn newton_step(optimiser: &mut Optimiser) -> Option<Step> {
    let eigen = optimiser.curvature.clone().try_symmetric_eigen(1e-10, 1000)?;
    let lengths = eigen.eigenvalues.map(|value| 1.0 / value.abs().max(LEAST_CURVATURE).sqrt());
    let change = eigen.eigenvectors * DMatrix::from_diagonal(&lengths);
    let slope = change.tr_mul(&optimiser.slope);
    optimiser.axes *= change;
    let arrives = slope.norm() < 0.7 && lengths.iter().all(|length| (0.5..2.0).contains(length));

    let sharpness = optimiser.axes.clone().try_inverse()?.map(|entry| entry * entry).row_sum_tr().map(f64::sqrt);
    optimiser.sharpest = optimiser.sharpest.sup(&sharpness);
    let units = DMatrix::from_diagonal(&optimiser.sharpest);
    let scaled = &units * &optimiser.axes;
    let principal = scaled.tr_mul(&scaled).try_symmetric_eigen(1e-10, 1000)?.eigenvectors;
    let parts = &optimiser.axes * &principal * DMatrix::from_diagonal(&principal.tr_mul(&slope));
    let sizes = (units * &parts).map(|entry| entry * entry).row_sum_tr().map(f64::sqrt);
    Some(Step { parts, sizes: &sizes / sizes.max(), arrives })
}

/// Take each block's Newton step: doubled for as long as that helps, or else quartered to the best length.
fn line_search(state: &mut KernelState, optimisers: &mut [Optimiser]) {
    let steps: Vec<_> =
        optimisers.iter_mut().map(|optimiser| optimiser.is_active.then(|| newton_step(optimiser))?).collect();
    state.charge(costs::newton_step(state.target.dimension as f64));
    let mut lengths: Vec<f64> = steps.iter().map(|step| f64::from(step.is_some())).collect();
    let mut best: Vec<(f64, f64)> = optimisers.iter().map(|optimiser| (0.0, optimiser.log_density)).collect();
    for _ in 0..MOST_TRIES {
        rises(state, optimisers, |block, _, x| steps[block].iter().for_each(|step| step.take(x, lengths[block])));
        for (block, length) in lengths.iter_mut().enumerate().filter(|(_, length)| **length > 0.0) {
            let (log_density, (best_length, best_log_density)) = (state.proposed(block), best[block]);
            if log_density > best_log_density {
                best[block] = (*length, log_density);
                *length *= if *length >= 1.0 { 2.0 } else { 0.25 };
            } else if best_length == 1.0 && *length == 2.0 {
                *length = 0.25;
            } else {
                *length *= if best_length == 0.0 && log_density < best_log_density - NO_GAIN { 0.25 } else { 0.0 };
            }
        }
        if lengths.iter().all(|&length| length == 0.0) {
            break;
        }
    }
    for ((optimiser, step), (length, log_density)) in optimisers.iter_mut().zip(steps).zip(best) {
        let Some(step) = step else {
            optimiser.is_active = false;
            continue;
        };
        optimiser.stalls += u32::from(log_density < optimiser.log_density + NO_GAIN);
        optimiser.is_active = !step.arrives && optimiser.stalls < 4;
        if length > 0.0 {
            step.take(optimiser.point.as_mut_slice(), length);
            optimiser.axes *= difference_step(optimiser.log_density) / difference_step(log_density);
            optimiser.log_density = log_density;
        }
    }
}

/// The normal approximations. The least normal coordinates go first, since a triangular map can shape those freely.
fn fit(state: &mut KernelState, optimisers: &mut [Optimiser], chosen: &[bool]) -> Vec<Option<Proposal>> {
    let n = state.target.dimension;
    optimisers.iter_mut().zip(chosen).for_each(|(optimiser, &chosen)| optimiser.is_active = chosen);
    let covariances: Vec<_> = optimisers.iter().map(|optimiser| &optimiser.axes * optimiser.axes.transpose()).collect();
    // Two standard deviations out in coordinate k, with the others at their conditional means, a normal falls by 2.
    let mut surprises = vec![vec![0.0; n]; optimisers.len()];
    for (k, distance) in (0..n).flat_map(|k| [(k, 2.0), (k, -2.0)]) {
        let found = rises(state, optimisers, |block, _, x| {
            add(x, distance / covariances[block][(k, k)].sqrt(), covariances[block].column(k));
        });
        for (surprises, rise) in surprises.iter_mut().zip(found) {
            surprises[k] += (-0.5 * rise).clamp(0.01, 100.0).ln().abs();
        }
    }
    let proposal = |block: usize| {
        let mut order: Vec<usize> = (0..n).collect();
        order.sort_by(|&i, &j| surprises[block][j].total_cmp(&surprises[block][i]));
        let factor = DMatrix::from_fn(n, n, |i, j| covariances[block][(order[i], order[j])]).cholesky()?.unpack();
        let usable = chosen[block] && factor.iter().all(|entry| entry.is_finite());
        usable.then(|| Proposal::new(&order, optimisers[block].point.as_slice(), |k, j| factor[(k, j)]))
    };
    (0..optimisers.len()).map(proposal).collect()
}

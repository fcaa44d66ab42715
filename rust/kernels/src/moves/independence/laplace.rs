//! Find the bulk: Newton's method with finite differences, ending in a normal approximation (Tierney and Kadane 1986).
//!
//! Differences are taken along axes that the last Hessian made about one standard deviation long and uncorrelated, so
//! neither the scales of the coordinates nor their collinearity harm the next. All blocks go in lock step.

use nalgebra::{DMatrix, DVector};

use super::proposal::Proposal;
use crate::moves::walker::Walker;

const MOST_ITERATIONS: usize = 50;
/// For resizing an axis, and for a line search.
const MOST_TRIES: usize = 16;
/// An axis may grow by 1 / sqrt(this) in one iteration. A Hessian by differences cannot resolve much less.
const LEAST_CURVATURE: f64 = 1e-3;
/// A rise in log density too small to matter.
const NO_GAIN: f64 = 0.1;

struct Climber {
    point: DVector<f64>,
    height: f64,
    axes: DMatrix<f64>,
    /// The gradient and minus the Hessian, with the axes as units.
    slope: DVector<f64>,
    curvature: DMatrix<f64>,
    climbing: bool,
    /// Iterations that gained next to nothing.
    stalls: u32,
}

/// The step for differences, in axes: short enough to be local, and long enough to outweigh rounding error.
fn reach(height: f64) -> f64 {
    (1e-9 * height.abs()).max(0.05).sqrt()
}

/// Move the chosen blocks to their modes, and return a proposal for each of them that has a usable one.
pub fn laplace(walker: &mut Walker, chosen: &[bool]) -> Vec<Option<Proposal>> {
    let (target, n) = (walker.target, walker.target.dimension);
    let chosen: Vec<bool> =
        chosen.iter().zip(&walker.point.log_density).map(|(&chosen, height)| chosen && height.is_finite()).collect();
    let new = |block: usize| Climber {
        point: DVector::from_column_slice(&walker.point.position[target.block(block)]),
        height: walker.point.log_density[block],
        axes: DMatrix::identity(n, n) * (reach(0.0) / reach(walker.point.log_density[block])),
        slope: DVector::zeros(n),
        curvature: DMatrix::identity(n, n),
        climbing: chosen[block],
        stalls: 0,
    };
    let mut climbers: Vec<Climber> = (0..target.count).map(new).collect();
    for _ in 0..MOST_ITERATIONS {
        if !climbers.iter().any(|climber| climber.climbing) {
            break;
        }
        (0..n).for_each(|k| measure_axis(walker, &mut climbers, k));
        (0..n).for_each(|k| (0..k).for_each(|j| measure_pair(walker, &mut climbers, k, j)));
        climb(walker, &mut climbers);
    }
    let proposals = fit(walker, &mut climbers, &chosen);
    rises(walker, &climbers, |_, _, _| {});
    (0..target.count).for_each(|block| walker.accept(block));
    proposals
}

/// How far each block's log density rises when `shift` moves its point. It sees only blocks that are climbing.
fn rises(walker: &mut Walker, climbers: &[Climber], shift: impl Fn(usize, &Climber, &mut [f64])) -> Vec<f64> {
    for (block, climber) in climbers.iter().enumerate() {
        let (_, proposal, _) = walker.propose(block);
        proposal.copy_from_slice(climber.point.as_slice());
        if climber.climbing {
            shift(block, climber, proposal);
        }
    }
    walker.evaluate();
    walker.charge(40.0, 3.0);
    climbers.iter().enumerate().map(|(block, climber)| walker.proposed(block) - climber.height).collect()
}

fn add<'a>(point: &mut [f64], distance: f64, direction: impl IntoIterator<Item = &'a f64>) {
    point.iter_mut().zip(direction).for_each(|(x, direction)| *x += distance * direction);
}

/// The slope and curvature along axis k, which is first resized until it is roughly one standard deviation.
fn measure_axis(walker: &mut Walker, climbers: &mut [Climber], k: usize) {
    let mut shrunk = vec![false; climbers.len()];
    for _ in 0..MOST_TRIES {
        let [up, down] =
            [1.0, -1.0].map(|sign| rises(walker, climbers, |_, c, x| add(x, sign * reach(c.height), c.axes.column(k))));
        let mut resized = false;
        for (block, climber) in climbers.iter_mut().enumerate().filter(|(_, climber)| climber.climbing) {
            let slope = (up[block] - down[block]) / (2.0 * reach(climber.height));
            let curvature = -(up[block] + down[block]) / reach(climber.height).powi(2);
            let length = curvature.abs().sqrt();
            let factor = if length > 3.0 {
                shrunk[block] = true;
                (1.0 / length).max(0.05)
            } else if length.max(slope.abs()) < 0.3 && !shrunk[block] {
                (1.0 / length.max(slope.abs())).min(30.0)
            } else {
                (climber.slope[k], climber.curvature[(k, k)]) = (slope, curvature);
                continue;
            };
            climber.axes.column_mut(k).scale_mut(factor);
            (climber.slope[k], climber.curvature[(k, k)], resized) = (0.0, 1.0, true);
        }
        if !resized {
            return;
        }
    }
}

/// The mixed curvature, from one more point and what is known along the two axes.
fn measure_pair(walker: &mut Walker, climbers: &mut [Climber], k: usize, j: usize) {
    let both =
        rises(walker, climbers, |_, c, x| [k, j].into_iter().for_each(|i| add(x, reach(c.height), c.axes.column(i))));
    for (climber, rise) in climbers.iter_mut().zip(both) {
        let reach = reach(climber.height);
        let alone = |i: usize| reach * climber.slope[i] - 0.5 * reach * reach * climber.curvature[(i, i)];
        let mixed = (alone(k) + alone(j) - rise) / (reach * reach);
        let mixed = if mixed.is_finite() { mixed } else { 0.0 };
        (climber.curvature[(k, j)], climber.curvature[(j, k)]) = (mixed, mixed);
    }
}

/// New axes and a Newton step. Negative curvature is turned positive, so that the step always leads uphill (Nocedal
/// and Wright 2006, section 3.4).
fn newton_step(climber: &mut Climber) -> (DVector<f64>, bool) {
    let eigen = climber.curvature.clone().try_symmetric_eigen(1e-10, 1000);
    let Some(eigen) = eigen else { return (DVector::zeros(climber.point.len()), true) };
    let lengths = eigen.eigenvalues.map(|value| 1.0 / value.abs().max(LEAST_CURVATURE).sqrt());
    let change = eigen.eigenvectors * DMatrix::from_diagonal(&lengths);
    let slope = change.tr_mul(&climber.slope);
    climber.axes *= change;
    let arrived = slope.norm() < 0.7 && lengths.iter().all(|length| (0.5..2.0).contains(length));
    (&climber.axes * slope, arrived)
}

/// Take each block's Newton step: doubled for as long as that helps, or else quartered until it does.
fn climb(walker: &mut Walker, climbers: &mut [Climber]) {
    let steps: Vec<_> = climbers.iter_mut().map(|climber| climber.climbing.then(|| newton_step(climber))).collect();
    let n = walker.target.dimension as f64;
    walker.charge(500.0, 15.0 * n * n.sqrt().max(n / 2.0));
    let mut lengths: Vec<f64> = steps.iter().map(|step| f64::from(step.is_some())).collect();
    let mut best: Vec<(f64, f64)> = climbers.iter().map(|climber| (0.0, climber.height)).collect();
    for _ in 0..MOST_TRIES {
        rises(walker, climbers, |block, _, x| add(x, lengths[block], steps[block].iter().flat_map(|step| &step.0)));
        for (block, length) in lengths.iter_mut().enumerate().filter(|(_, length)| **length > 0.0) {
            let (height, (best_length, best_height)) = (walker.proposed(block), best[block]);
            if height > best_height {
                best[block] = (*length, height);
                *length *= if *length >= 1.0 { 2.0 } else { 0.0 };
            } else {
                *length *= if best_length == 0.0 && height < best_height - NO_GAIN { 0.25 } else { 0.0 };
            }
        }
        if lengths.iter().all(|&length| length == 0.0) {
            break;
        }
    }
    for ((climber, step), (length, height)) in climbers.iter_mut().zip(steps).zip(best) {
        let Some((step, arrived)) = step else { continue };
        climber.stalls += u32::from(height < climber.height + NO_GAIN);
        climber.climbing = !arrived && climber.stalls < 4;
        if length > 0.0 {
            add(climber.point.as_mut_slice(), length, &step);
            climber.axes *= reach(climber.height) / reach(height);
            climber.height = height;
        }
    }
}

/// The normal approximations. The least normal coordinates go first, since a triangular map can shape those freely.
fn fit(walker: &mut Walker, climbers: &mut [Climber], chosen: &[bool]) -> Vec<Option<Proposal>> {
    let n = walker.target.dimension;
    climbers.iter_mut().zip(chosen).for_each(|(climber, &chosen)| climber.climbing = chosen);
    let covariances: Vec<_> = climbers.iter().map(|climber| &climber.axes * climber.axes.transpose()).collect();
    // Two standard deviations out in coordinate k, with the others at their conditional means, a normal falls by 2.
    let mut surprises = vec![vec![0.0; n]; climbers.len()];
    for (k, distance) in (0..n).flat_map(|k| [(k, 2.0), (k, -2.0)]) {
        let found = rises(walker, climbers, |block, _, x| {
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
        usable.then(|| Proposal::new(&order, climbers[block].point.as_slice(), |k, j| factor[(k, j)]))
    };
    (0..climbers.len()).map(proposal).collect()
}

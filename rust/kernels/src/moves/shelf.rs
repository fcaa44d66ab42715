//! A far plateau that holds real probability, and a jump between it and the hill that warm-up saw.
//!
//! Under a vague prior, a likelihood that levels off leaves such a shelf: an occupancy of 1, or a mixture's component
//! with no members. It is low but vast, and the other coordinates must often change on the way there, so a blind leap
//! seldom finds it. Warm-up therefore ends with a survey along each axis. What that finds only shapes a proposal.

use serde::{Deserialize, Serialize};

use super::hill::{Hill, height_at, jump_to};
use super::walker::Walker;
use crate::expr::variates::{random_normal, random_uniform};

/// In standard deviations. The survey looks at the middles of rungs that start here, each three times as far out.
const EDGE: f64 = 10.0;
const RUNG: f64 = 3.0;
const RUNGS: i32 = 8;
/// The logs of a rung's probability over the hill's: worth a climb in the other coordinates, and then worth jumps.
/// A stretch that is level is worth a climb however low it lies.
const PROMISING: f64 = -40.0;
const WORTHWHILE: f64 = -7.0;
/// The shelf ends where its rungs hold less than the best by this, in logs.
const FADED: f64 = 3.0;
const MOST_PASSES: u32 = 20;
const LOG_ROOT_TWO_PI: f64 = 0.918_938_533_204_672_8;

#[derive(Serialize, Deserialize)]
pub struct Shelf {
    axis: usize,
    /// A standard deviation along the axis, with the sign of the shelf's side.
    unit: f64,
    /// The log of its far end over `EDGE`.
    log_length: f64,
    /// How the other coordinates differ there.
    shift: Vec<f64>,
}

impl Shelf {
    pub fn survey(walker: &mut Walker, hill: &Hill) -> Vec<Self> {
        let top = height_at(walker, &hill.means);
        let sides = (0..hill.means.len()).flat_map(|axis| [(axis, hill.sd(axis)), (axis, -hill.sd(axis))]);
        sides
            .filter(|_| top.is_finite())
            .filter_map(|(axis, unit)| Self::along(walker, hill, top, axis, unit))
            .collect()
    }

    fn along(walker: &mut Walker, hill: &Hill, top: f64, axis: usize, unit: f64) -> Option<Self> {
        let distance = |rung: i32| EDGE * RUNG.powf(f64::from(rung) + 0.5);
        let log_masses = |walker: &mut Walker, point: &mut [f64]| {
            let mut found: Vec<f64> = Vec::new();
            while found.len() < RUNGS as usize && !matches!(found[..], [.., near, far] if far <= near - FADED) {
                let distance = distance(found.len() as i32);
                point[axis] = hill.means[axis] + unit * distance;
                found.push(height_at(walker, point) - top + (distance * RUNG.ln()).ln() - LOG_ROOT_TWO_PI);
            }
            found
        };
        let best = |log_masses: &[f64]| (0..).zip(log_masses.iter().copied()).max_by(|a, b| a.1.total_cmp(&b.1));

        let mut point = hill.means.clone();
        let is_promising = |&(rung, most): &(i32, f64)| most > PROMISING || rung > 0 && most.is_finite();
        let (rung, _) = best(&log_masses(walker, &mut point)).filter(is_promising)?;
        point[axis] = hill.means[axis] + unit * distance(rung);
        climb(walker, hill, axis, &mut point);
        let log_masses = log_masses(walker, &mut point);
        let (_, most) = best(&log_masses).filter(|&(_, most)| most > WORTHWHILE)?;
        let rungs = 1 + log_masses.iter().rposition(|&log_mass| log_mass > most - FADED)?;
        let shift = point.iter().zip(&hill.means).map(|(there, here)| there - here).collect();
        Some(Self { axis, unit, log_length: rungs as f64 * RUNG.ln(), shift })
    }

    /// From the hill to the shelf or back, whichever applies. Returns whether the chain has moved.
    pub fn jump(&self, walker: &mut Walker, hill: &Hill) -> bool {
        let (mean, rng) = (hill.means[self.axis], &mut walker.workspace.rng);
        let from = (walker.point.position[self.axis] - mean) / self.unit;
        let (to, sign) = if from < EDGE {
            (EDGE * (self.log_length * random_uniform(rng)).exp(), 1.0)
        } else {
            (random_normal(rng), -1.0)
        };
        let mut point: Vec<f64> = walker.point.position.iter().zip(&self.shift).map(|(x, by)| x + sign * by).collect();
        point[self.axis] = mean + self.unit * to;
        (from < EDGE) != (to < EDGE) && jump_to(walker, &point, self.log_proposal(from) - self.log_proposal(to), true)
    }

    /// Standard normal on the hill, and uniform in the log of the distance on the shelf.
    fn log_proposal(&self, distance: f64) -> f64 {
        if distance < EDGE {
            -0.5 * distance * distance - LOG_ROOT_TWO_PI
        } else if (distance / EDGE).ln() <= self.log_length {
            -(distance * self.log_length).ln()
        } else {
            f64::NEG_INFINITY
        }
    }
}

/// A compass search in all coordinates but one, to within about half a standard deviation.
fn climb(walker: &mut Walker, hill: &Hill, held: usize, point: &mut [f64]) {
    let mut height = height_at(walker, point);
    let (mut stride, mut passes) = (8.0, 0);
    while stride >= 0.5 && passes < MOST_PASSES {
        let height_before = height;
        for axis in (0..point.len()).filter(|&axis| axis != held) {
            let start = point[axis];
            let rises = [stride, -stride].into_iter().any(|stride| {
                point[axis] = start + stride * hill.sd(axis);
                let before = height;
                height = height.max(height_at(walker, point));
                height > before
            });
            if !rises {
                point[axis] = start;
            }
        }
        (stride, passes) = (if height > height_before + 1.0 { stride } else { stride / 2.0 }, passes + 1);
    }
}

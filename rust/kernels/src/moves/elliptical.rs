//! Split Hamiltonian Monte Carlo (Shahbaba, Lan, Johnson and Neal 2014), for a target that is nearly standard normal.
//!
//! The standard normal's own dynamics are a rotation of position into momentum, which is done exactly. Only the rest
//! of the log density is integrated numerically, so a few long steps make the quarter turn that gives an independent
//! point, however many coordinates there are.

use std::f64::consts::FRAC_PI_2;

use serde::{Deserialize, Serialize};

use super::state::{KernelState, Target};
use crate::costs;
use crate::expr::variates::random_uniform;
use crate::expr::ziggurat::random_normal;

/// The mean acceptance that the step aims for. It is above HMC's usual 0.65, as other moves share the sweep's cost.
const ACCEPTANCE: f64 = 0.9;
const MOST_STEPS: f64 = 32.0;
/// A trajectory this short costs little beside the other moves, and is often rejected in a tail. So a sweep has two.
const FEW_STEPS: f64 = 2.0;

#[derive(Serialize, Deserialize)]
pub struct Elliptical {
    angle: f64,
    momentum: Vec<f64>,
    position: Vec<f64>,
    /// The gradient at the current point.
    #[serde(skip)]
    slope: Vec<f64>,
}

impl Elliptical {
    pub fn new(target: &Target) -> Self {
        let zeros = || vec![0.0; target.dimension];
        Self { angle: 0.5, momentum: zeros(), position: zeros(), slope: zeros() }
    }

    pub fn transition(&mut self, state: &mut KernelState) {
        if !state.is_fresh() {
            state.evaluate();
        }
        let steps = (FRAC_PI_2 / self.angle).ceil().min(MOST_STEPS);
        state.differentiate().clone_into(&mut self.slope);
        self.trajectory(state, steps);
        if steps <= FEW_STEPS && !state.clock.warming_up() {
            self.trajectory(state, steps);
        }
    }

    fn trajectory(&mut self, state: &mut KernelState, steps: f64) {
        let rng = &mut state.workspace.rng;
        self.momentum.fill_with(|| random_normal(rng));
        self.position.copy_from_slice(&state.point.position);
        let kinetic_before = self.kinetic();

        // Now and then a far shorter step, so that a region too steep for the usual one cannot hold the chain.
        let shrink = if random_uniform(rng) < 0.05 { random_uniform(rng).powi(3) } else { 1.0 };
        let angle = self.angle.min(FRAC_PI_2 / steps) * shrink * (0.85 + 0.3 * random_uniform(rng));
        kick(&mut self.momentum, &self.position, &self.slope, angle / 2.0);
        for taken in 1..=steps as usize {
            let is_last = taken == steps as usize;
            self.rotate(angle);
            state.propose(0).1.copy_from_slice(&self.position);
            let time = if is_last { angle / 2.0 } else { angle };
            kick(&mut self.momentum, &self.position, state.differentiate_proposal(is_last), time);
            state.charge(costs::ELLIPTICAL_STEP);
        }

        let log_ratio = (state.log_ratio(0) + kinetic_before - self.kinetic()).max(f64::NEG_INFINITY);
        let acceptance = log_ratio.exp().min(1.0);
        let accepted = random_uniform(&mut state.workspace.rng) < acceptance;
        state.decide(0, accepted);
        if accepted {
            self.slope.copy_from_slice(state.slope());
        }
        state.charge(costs::ELLIPTICAL_TRANSITION);
        if state.clock.warming_up() {
            let gain = state.clock.settled().map_or(1.0, |sweeps| (1.0 + sweeps as f64 / 5.0).powf(-0.7));
            self.angle = (self.angle * (gain * (acceptance - ACCEPTANCE)).exp()).clamp(1e-8, FRAC_PI_2);
        }
    }

    fn rotate(&mut self, angle: f64) {
        let (sin, cos) = angle.sin_cos();
        for (position, momentum) in self.position.iter_mut().zip(&mut self.momentum) {
            (*position, *momentum) = (cos * *position + sin * *momentum, cos * *momentum - sin * *position);
        }
    }

    fn kinetic(&self) -> f64 {
        self.momentum.iter().map(|momentum| momentum * momentum).sum::<f64>() / 2.0
    }
}

/// Update the momentum by the gradient of the log density less that of the standard normal.
fn kick(momentum: &mut [f64], position: &[f64], slope: &[f64], time: f64) {
    for ((momentum, slope), position) in momentum.iter_mut().zip(slope).zip(position) {
        *momentum += time * (slope + position);
    }
}

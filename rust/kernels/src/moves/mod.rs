//! Markov transitions for a density that is known only as code. Each tunes itself in warm-up and never afterwards.

mod elliptical;
mod hamiltonian;
mod hill;
mod independence;
mod leap;
mod metropolis;
mod shelf;
mod slice;
mod walker;

use serde::{Deserialize, Serialize};

use self::elliptical::Elliptical;
use self::hamiltonian::Hamiltonian;
use self::independence::Independence;
use self::leap::Leap;
use self::metropolis::Metropolis;
use self::slice::Slice;
pub use self::walker::Target;
use self::walker::{Point, Walker};
use crate::program::Method;
use crate::workspace::Workspace;

/// Enough, at full gain, to change a scale by twenty orders of magnitude.
const SEARCH_SWEEPS: u64 = 75;

/// Where a chain is in its run.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Clock {
    pub sweep: u64,
    pub warmup: u64,
    /// Whether the program's `learning` code has run since the last sweep.
    pub relearned: bool,
}

impl Clock {
    pub fn warming_up(self) -> bool {
        self.sweep < self.warmup
    }

    /// Warm-up starts with a search at full gain for the right order of magnitude. These are the sweeps since then.
    fn settled(self) -> Option<u64> {
        self.sweep.checked_sub(SEARCH_SWEEPS.min(self.warmup / 2))
    }
}

#[derive(Serialize, Deserialize)]
enum Tuning {
    Metropolis(Metropolis),
    Slice(Slice),
    Independence(Independence),
    Elliptical(Elliptical),
    Hamiltonian(Box<Hamiltonian>),
}

/// What one chain remembers about one move.
#[derive(Serialize, Deserialize)]
pub struct Move {
    point: Point,
    tuning: Tuning,
    leap: Option<Leap>,
}

impl Move {
    pub fn new(target: &Target) -> Self {
        let tuning = match target.method {
            Method::Metropolis => Tuning::Metropolis(Metropolis::new(target)),
            Method::Slice => Tuning::Slice(Slice::new(target, 1.0)),
            Method::Independence => Tuning::Independence(Independence::new(target)),
            Method::Elliptical => Tuning::Elliptical(Elliptical::new(target)),
            Method::Hamiltonian | Method::Nuts => Tuning::Hamiltonian(Box::new(Hamiltonian::new(target))),
        };
        let is_local = target.count == 1 && matches!(tuning, Tuning::Independence(_) | Tuning::Hamiltonian(_));
        Self { point: Point::new(target), tuning, leap: is_local.then(|| Leap::new(target)) }
    }

    pub fn point(&self) -> (&[f64], &[f64]) {
        (&self.point.position, &self.point.log_density)
    }

    pub fn has_shelves(&self) -> bool {
        self.leap.as_ref().is_some_and(|leap| !leap.shelves.is_empty())
    }

    /// Make one transition, and leave the new point in the arena.
    pub fn step(&mut self, target: &Target, workspace: &mut Workspace, clock: Clock) {
        let mut walker = Walker::start(target, workspace, &mut self.point, clock);
        match &mut self.tuning {
            Tuning::Metropolis(metropolis) => metropolis.transition(&mut walker),
            Tuning::Slice(slice) => slice.transition(&mut walker),
            Tuning::Independence(independence) => independence.transition(&mut walker),
            Tuning::Elliptical(elliptical) => elliptical.transition(&mut walker),
            Tuning::Hamiltonian(hamiltonian) => hamiltonian.transition(&mut walker),
        }
        walker.point.has_leapt = self.leap.as_mut().is_some_and(|leap| leap.follow(&mut walker));
        walker.finish();
    }
}

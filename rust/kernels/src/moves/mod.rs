//! Markov transitions for a density that is known only as code. Each tunes itself in warm-up and never afterwards.

mod elliptical;
mod hamiltonian;
mod independence;
mod metropolis;
mod slice;
mod state;

use serde::{Deserialize, Serialize};

use self::elliptical::Elliptical;
use self::hamiltonian::Hamiltonian;
use self::independence::Independence;
use self::metropolis::Metropolis;
use self::slice::Slice;
pub use self::state::Target;
use self::state::{KernelState, Point};
use crate::program::Method;
use crate::workspace::Workspace;

/// The first sweeps of warm-up adapt at full gain. This many can change a scale by twenty orders of magnitude.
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

    /// The number of sweeps since warm-up's first search for the right order of magnitude; None during that search.
    fn settled(self) -> Option<u64> {
        self.sweep.checked_sub(SEARCH_SWEEPS.min(self.warmup / 2))
    }
}

#[derive(Serialize, Deserialize)]
enum Tuning {
    Metropolis(Metropolis),
    Slice(Slice),
    Independence(Box<Independence>),
    Elliptical(Elliptical),
    Hamiltonian(Box<Hamiltonian>),
}

/// One chain's copy of a Markov kernel: its current point and its tuning.
#[derive(Serialize, Deserialize)]
pub struct Move {
    point: Point,
    tuning: Tuning,
}

impl Move {
    pub fn new(target: &Target) -> Self {
        let tuning = match target.method {
            Method::Metropolis => Tuning::Metropolis(Metropolis::new(target)),
            Method::Slice => Tuning::Slice(Slice::new(target, 1.0)),
            Method::Independence | Method::IndependenceAndSlice => {
                Tuning::Independence(Box::new(Independence::new(target)))
            }
            Method::Elliptical => Tuning::Elliptical(Elliptical::new(target)),
            Method::Hamiltonian | Method::Nuts => Tuning::Hamiltonian(Box::new(Hamiltonian::new(target))),
        };
        Self { point: Point::new(target), tuning }
    }

    /// Make one transition, and leave the new point in the arena.
    pub fn step(&mut self, target: &Target, workspace: &mut Workspace, clock: Clock) {
        let mut state = KernelState::start(target, workspace, &mut self.point, clock);
        match &mut self.tuning {
            Tuning::Metropolis(metropolis) => metropolis.transition(&mut state),
            Tuning::Slice(slice) => slice.transition(&mut state),
            Tuning::Independence(independence) => independence.transition(&mut state),
            Tuning::Elliptical(elliptical) => elliptical.transition(&mut state),
            Tuning::Hamiltonian(hamiltonian) => hamiltonian.transition(&mut state),
        }
        state.finish();
    }
}

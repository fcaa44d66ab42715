//! One Markov chain: a machine, and everything that changes as it runs.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::costs;
use crate::machine::{Machine, Step};
use crate::moves::{Clock, Move};
use crate::validate::{Invalid, require};
use crate::workspace::{Tally, Workspace, generator};

/// The share of warm-up in which the program's `learning` code runs. The moves then adapt to a target that stays put.
const LEARNING_SHARE: f64 = 0.3;

pub struct Chain {
    machine: Arc<Machine>,
    progress: Progress,
}

/// What a snapshot holds.
#[derive(Serialize, Deserialize)]
struct Progress {
    clock: Clock,
    workspace: Workspace,
    moves: Vec<Move>,
}

impl Chain {
    /// A chain at `state`, with its own stream of the seed's random numbers. Its first `warmup` sweeps adapt.
    pub fn new(machine: Arc<Machine>, state: &[f64], seed: u64, stream: u64, warmup: u64) -> Result<Self, Invalid> {
        require(state.len() == machine.state_size(), "the state has the wrong size")?;
        let mut workspace = machine.workspace(generator(seed, stream));
        machine.start(&mut workspace, state);
        let new_move = |step: &Step| if let Step::Move(target) = step { Some(Move::new(target)) } else { None };
        let moves = machine.sweep.iter().filter_map(new_move).collect();
        Ok(Self {
            machine,
            progress: Progress { clock: Clock { sweep: 0, warmup, relearned: false }, workspace, moves },
        })
    }

    pub fn machine(&self) -> &Machine {
        &self.machine
    }

    pub fn sweeps(&self) -> u64 {
        self.progress.clock.sweep
    }

    pub fn warming_up(&self) -> bool {
        self.progress.clock.warming_up()
    }

    pub fn state(&self) -> &[f64] {
        &self.progress.workspace.arena[..self.machine.state_size()]
    }

    pub fn tallies(&self) -> &[Tally] {
        &self.progress.workspace.tallies
    }

    pub fn work(&self) -> f64 {
        self.progress.workspace.work()
    }

    /// Run one sweep. Returns whether it is one to keep.
    pub(crate) fn sweep(&mut self, thin: u64) -> bool {
        let Progress { clock, workspace, moves } = &mut self.progress;
        clock.relearned = false;
        if let Some(learning) = &self.machine.learning
            && clock.sweep as f64 <= LEARNING_SHARE * clock.warmup as f64
        {
            learning.run(workspace);
            clock.relearned = true;
        }
        let mut next_move = 0;
        for step in &self.machine.sweep {
            match step {
                Step::Code(code) => code.run(workspace),
                Step::Move(target) => {
                    moves[next_move].step(target, workspace, *clock);
                    next_move += 1;
                }
            }
        }
        workspace.spend(costs::SWEEP);
        clock.sweep += 1;
        if clock.sweep == clock.warmup {
            workspace.tallies.fill(Tally::default());
        }
        clock.sweep > clock.warmup && (thin == 1 || (clock.sweep - clock.warmup).is_multiple_of(thin))
    }

    pub(crate) fn record(&mut self, row: &mut [f64]) {
        self.machine.record(&mut self.progress.workspace, row);
    }

    /// Everything that `restore` needs, followed by a checksum.
    pub fn snapshot(&self) -> Vec<u8> {
        let mut bytes = postcard::to_allocvec(&self.progress).expect("numbers and vectors can always be written");
        bytes.extend(checksum(&self.machine, &bytes));
        bytes
    }

    /// The chain that wrote `snapshot`, ready to continue.
    pub fn restore(machine: Arc<Machine>, snapshot: &[u8]) -> Result<Self, Invalid> {
        let intact = snapshot.split_last_chunk().filter(|&(bytes, sum)| checksum(&machine, bytes) == *sum);
        match intact.and_then(|(bytes, _)| postcard::from_bytes(bytes).ok()) {
            Some(progress) => Ok(Self { machine, progress }),
            None => Err(Invalid("the snapshot is damaged, or belongs to another program or version".to_owned())),
        }
    }
}

/// A CRC of the bytes, the version and the program's layout, so that a snapshot of another version or program fails.
fn checksum(machine: &Machine, bytes: &[u8]) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(env!("CARGO_PKG_VERSION").as_bytes());
    machine.layout().into_iter().for_each(|size| hasher.update(&(size as u64).to_le_bytes()));
    hasher.update(bytes);
    hasher.finalize().to_le_bytes()
}

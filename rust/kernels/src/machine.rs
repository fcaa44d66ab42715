//! A program that has been checked and is ready to run.

use crate::code::{Code, LaneArena, Loader};
use crate::costs;
use crate::moves::Target;
use crate::program::{self, Program};
use crate::validate::{Invalid, all_below, require};
use crate::vector::LANES;
use crate::workspace::{Rng, Workspace, generator};

/// The stream that `evaluate` draws from, apart from any chain's.
const EVALUATION_STREAM: u64 = u64::MAX;

pub(crate) enum Step {
    Code(Code),
    Move(Box<Target>),
}

pub struct Machine {
    arena: Vec<f64>,
    state_size: usize,
    prologue: Code,
    pub(crate) learning: Option<Code>,
    pub(crate) sweep: Vec<Step>,
    record: Code,
    outputs: Vec<u32>,
    tallies: usize,
}

impl Machine {
    pub fn new(program: Program) -> Result<Self, Invalid> {
        let Program { arena, state_size, prologue, learning, sweep, record, outputs, tallies } = program;
        require(state_size <= arena.len(), "the state is larger than the arena")?;
        require(all_below(&outputs, arena.len()), "an output is outside the arena")?;
        let mut loader = Loader::new(arena.len(), tallies)?;
        let (prologue, record) = (loader.load(&prologue)?, loader.load(&record)?);
        let learning = (!learning.is_empty()).then(|| loader.load(&learning)).transpose()?;
        let load_step = |step: program::Step| match step {
            program::Step::Code(instructions) => loader.load(&instructions).map(Step::Code),
            program::Step::Move { method, target, tally } => {
                Target::new(method, &target, tally, &mut loader).map(|target| Step::Move(Box::new(target)))
            }
        };
        let sweep = sweep.into_iter().map(load_step).collect::<Result<_, _>>()?;
        Ok(Self { arena, state_size, prologue, learning, sweep, record, outputs, tallies })
    }

    pub fn state_size(&self) -> usize {
        self.state_size
    }

    pub fn output_size(&self) -> usize {
        self.outputs.len()
    }

    /// The outputs at each of `batch` states, which lie one after another.
    pub fn evaluate(&self, states: &[f64], batch: usize, seed: u64) -> Result<Vec<f64>, Invalid> {
        let (inputs, outputs) = (self.state_size, self.output_size());
        require(states.len() == batch * inputs, "the states have the wrong size")?;
        let mut workspace = self.workspace(generator(seed, EVALUATION_STREAM));
        let mut results = vec![0.0; batch * outputs];
        if self.lanes_pay(batch) {
            self.evaluate_in_lanes(states, &mut results, batch, &mut workspace);
            return Ok(results);
        }
        for row in 0..batch {
            self.start(&mut workspace, &states[row * inputs..][..inputs]);
            self.record(&mut workspace, &mut results[row * outputs..][..outputs]);
        }
        Ok(results)
    }

    fn lanes_pay(&self, batch: usize) -> bool {
        let one_by_one = batch as f64 * (self.prologue.work() + self.record.work());
        let each = || self.prologue.lane_work() + self.record.lane_work();
        let start = costs::lane_arena(self.arena.len());
        one_by_one > start && costs::lanes_pay(start + batch.next_multiple_of(LANES) as f64 * each(), one_by_one)
    }

    fn evaluate_in_lanes(&self, states: &[f64], results: &mut [f64], batch: usize, workspace: &mut Workspace) {
        let (inputs, outputs) = (self.state_size, self.output_size());
        let mut arena = LaneArena::new(&self.arena);
        for first in (0..batch).step_by(LANES) {
            for (lane, row) in (first..batch).take(LANES).enumerate() {
                arena.lanes().iter_mut().zip(&states[row * inputs..][..inputs]).for_each(|(to, &x)| to[lane] = x);
            }
            self.prologue.run_in_lanes(&mut arena, workspace);
            self.record.run_in_lanes(&mut arena, workspace);
            let lanes = arena.lanes();
            for (lane, row) in (first..batch).take(LANES).enumerate() {
                let places = results[row * outputs..].iter_mut().zip(&self.outputs);
                places.for_each(|(out, &address)| *out = lanes[address as usize][lane]);
            }
        }
    }

    pub(crate) fn workspace(&self, rng: Rng) -> Workspace {
        Workspace::new(self.arena.clone(), rng, self.tallies)
    }

    pub(crate) fn start(&self, workspace: &mut Workspace, state: &[f64]) {
        workspace.arena[..self.state_size].copy_from_slice(state);
        self.prologue.run(workspace);
    }

    pub(crate) fn record(&self, workspace: &mut Workspace, row: &mut [f64]) {
        self.record.run(workspace);
        for (out, &address) in row.iter_mut().zip(&self.outputs) {
            *out = workspace.arena[address as usize];
        }
        workspace.spend(0.7 * row.len() as f64);
    }

    /// Every size that a chain's own arrays depend on.
    pub(crate) fn layout(&self) -> Vec<usize> {
        let mut layout = vec![self.arena.len(), self.state_size, self.tallies, self.sweep.len()];
        for step in &self.sweep {
            if let Step::Move(target) = step {
                layout.extend(target.layout());
            }
        }
        layout
    }
}

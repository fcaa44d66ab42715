//! The interpreter: a list of operations, and one `match` that runs them.

mod lanes;
mod load;

use std::ops::Range;
use std::sync::Arc;

pub use self::lanes::LaneArena;
pub use self::load::Loader;
use crate::expr::simd;
use crate::instructions::linear::{self, Linear};
use crate::instructions::segments::Segments;
use crate::instructions::sparse::Pattern;
use crate::instructions::{indexing, map, matrices};
use crate::program::{MatrixFunction, Primitive, SparseFunction, Variate};
use crate::validate;
use crate::vector::all_finite;
use crate::workspace::{Arena, Workspace};

/// Operations on one number hold their addresses inline, so that a run of them is read in one pass through memory.
enum Operation {
    /// out = offset + coefficient * a
    Scale {
        out: u32,
        a: u32,
        coefficient: f64,
        offset: f64,
    },
    /// out = offset + coefficients[0] * a + coefficients[1] * b
    Add {
        out: u32,
        a: u32,
        b: u32,
        coefficients: [f64; 2],
        offset: f64,
    },
    Sum {
        out: u32,
        terms: Box<[(u32, f64)]>,
        offset: f64,
    },
    Mul {
        out: u32,
        a: u32,
        b: u32,
    },
    Div {
        out: u32,
        a: u32,
        b: u32,
    },
    Scalar {
        function: Primitive,
        out: u32,
        operands: [u32; 3],
    },
    StoreOne {
        source: u32,
        address: u32,
        tally: u32,
    },
    Store {
        source: u32,
        addresses: Box<[u32]>,
        tally: u32,
    },
    /// A Store whose addresses follow one another.
    StoreRun {
        source: u32,
        first: u32,
        size: u32,
        tally: u32,
    },
    Draw(Box<Draw>),
    Linear(Arc<Linear>),
    Array(Box<Array>),
}

struct Draw {
    variate: Variate,
    out: Range<usize>,
    /// (address, stride)
    parameters: [(u32, u32); 4],
}

/// A kernel that sees the arena only as an output and up to three inputs.
struct Array {
    kernel: Kernel,
    out: Range<usize>,
    inputs: [Range<usize>; 3],
    work: f64,
}

enum Kernel {
    Map(Primitive),
    /// A Map that goes straight to `simd::map`.
    Simd(Primitive),
    Take,
    Put,
    Segments(Segments),
    Matrices(MatrixFunction),
    Sparse(SparseFunction, Arc<Pattern>),
}

/// Validated instructions, ready to run.
pub struct Code {
    operations: Vec<Operation>,
    arena_size: usize,
    work: f64,
}

impl Code {
    pub fn work(&self) -> f64 {
        self.work
    }

    pub fn run(&self, workspace: &mut Workspace) {
        assert_eq!(workspace.arena.len(), self.arena_size);
        workspace.spend(self.work);
        let arena = Arena::new(&mut workspace.arena);
        for operation in &self.operations {
            // SAFETY: every operation comes from an instruction that `validate::check` passed for an arena of this
            // size, so its addresses are in range and its output is apart from its inputs.
            unsafe {
                match *operation {
                    Operation::Scale { out, a, coefficient, offset } => {
                        arena.set(out, offset + coefficient * arena.get(a))
                    }
                    Operation::Add { out, a, b, coefficients, offset } => {
                        arena.set(out, offset + coefficients[0] * arena.get(a) + coefficients[1] * arena.get(b));
                    }
                    Operation::Sum { out, ref terms, offset } => {
                        arena.set(
                            out,
                            terms.iter().fold(offset, |sum, &(a, coefficient)| sum + coefficient * arena.get(a)),
                        );
                    }
                    Operation::Mul { out, a, b } => arena.set(out, arena.get(a) * arena.get(b)),
                    Operation::Div { out, a, b } => arena.set(out, arena.get(a) / arena.get(b)),
                    Operation::Scalar { function, out, operands: [a, b, c] } => {
                        arena.set(out, function.apply([arena.get(a), arena.get(b), arena.get(c)]));
                    }
                    Operation::StoreOne { source, address, tally } => match arena.get(source) {
                        value if value.is_finite() => arena.set(address, value),
                        _ => workspace.tallies[tally as usize].failures += 1,
                    },
                    Operation::Store { source, ref addresses, tally } => {
                        if all_finite(arena.read(&validate::span(source as usize, addresses.len()))) {
                            addresses.iter().zip(source..).for_each(|(&to, from)| arena.set(to, arena.get(from)));
                        } else {
                            workspace.tallies[tally as usize].failures += 1;
                        }
                    }
                    Operation::StoreRun { source, first, size, tally } => {
                        let values = arena.read(&validate::span(source as usize, size as usize));
                        if all_finite(values) {
                            arena.write(&validate::span(first as usize, size as usize)).copy_from_slice(values);
                        } else {
                            workspace.tallies[tally as usize].failures += 1;
                        }
                    }
                    Operation::Draw(ref draw) => draw.run(arena, workspace),
                    Operation::Linear(ref array) => linear::linear(array, arena),
                    Operation::Array(ref array) => array.run(arena, workspace),
                }
            }
        }
    }
}

impl Draw {
    /// # Safety
    /// The instruction must have passed `validate::check` for this arena.
    #[inline(never)]
    unsafe fn run(&self, arena: Arena, workspace: &mut Workspace) {
        let parameters = &self.parameters;
        // SAFETY: `fill` asks only for rows of the output, at which every parameter's address was checked.
        let parameter = |k: usize, i: usize| unsafe { arena.get(parameters[k].0 + i as u32 * parameters[k].1) };
        // SAFETY: the output is inside the arena and apart from the parameters.
        let further_work = self.variate.fill(&mut workspace.rng, unsafe { arena.write(&self.out) }, parameter);
        workspace.spend(further_work);
    }
}

impl Array {
    /// # Safety
    /// The instruction must have passed `validate::check` for this arena.
    #[inline(always)]
    unsafe fn run(&self, arena: Arena, workspace: &mut Workspace) {
        // SAFETY: the output is inside the arena and apart from every input.
        let out = unsafe { arena.write(&self.out) };
        // SAFETY: the inputs are inside the arena, and nothing writes to them meanwhile.
        self.kernel.run(out, |k| unsafe { arena.read(&self.inputs[k]) }, workspace);
    }
}

impl Kernel {
    #[inline(always)]
    fn run<'a>(&self, out: &mut [f64], input: impl Fn(usize) -> &'a [f64], workspace: &mut Workspace) {
        match self {
            Kernel::Map(function) => map::map(*function, out, input(0), input(1), input(2)),
            Kernel::Simd(function) => simd::map(*function, out, input(0)),
            Kernel::Take => indexing::take(out, input(0), input(1)),
            Kernel::Put => indexing::put(out, input(0), input(1)),
            Kernel::Segments(segments) => segments.run(out, input(0), &mut workspace.rng, &mut workspace.scratch),
            Kernel::Matrices(function) => {
                matrices::matrices(*function, out, input(0), input(1), &mut workspace.scratch)
            }
            Kernel::Sparse(function, pattern) => {
                pattern.run(*function, out, input(0), input(1), &mut workspace.scratch)
            }
        }
    }
}

//! Run code at many points at once, with a point in each lane of the CPU's vectors.
//!
//! One evaluation of a recursion, or of a small model, cannot use SIMD: each operation has one number, and waits for
//! the last. Evaluations at different points share nothing, so side by side they fill the vectors and share the wait.

use std::ops::Range;

use multiversion::multiversion;

use super::{Array, Code, Kernel, Operation};
use crate::costs;
use crate::expr::simd;
use crate::instructions::linear::{Linear, entries};
use crate::instructions::map::map;
use crate::instructions::sparse;
use crate::program::{Primitive, SegmentFunction, SparseFunction};
use crate::vector::{LANES, Lanes, each_lane};
use crate::workspace::{Workspace, room};

/// The largest arena that is copied into lanes, where it takes 32 MB.
const MOST_ADDRESSES: usize = 1 << 18;
/// A vector that lies across two cache lines is slow to read and write.
const CACHE_LINE: usize = 64;

/// An arena with a number for each lane at every address.
pub struct LaneArena {
    numbers: Vec<f64>,
    aligned: Range<usize>,
}

impl LaneArena {
    /// Every lane starts as a copy of the arena.
    pub fn new(arena: &[f64]) -> Self {
        let mut numbers = Vec::<f64>::with_capacity((arena.len() + 1) * LANES);
        let first = numbers.as_ptr().align_offset(CACHE_LINE).min(LANES);
        numbers.resize(first, 0.0);
        arena.iter().for_each(|&number| numbers.extend_from_slice(&[number; LANES]));
        Self { aligned: first..numbers.len(), numbers }
    }

    pub fn lanes(&mut self) -> &mut [Lanes] {
        self.numbers[self.aligned.clone()].as_chunks_mut().0
    }
}

impl Code {
    /// The work for each point in lanes. It is infinite if the code draws or stores, or the arena is too large.
    pub fn lane_work(&self) -> f64 {
        if self.arena_size > MOST_ADDRESSES {
            return f64::INFINITY;
        }
        let work = |operation: &Operation| match operation {
            Operation::Scale { .. } | Operation::Mul { .. } => costs::lane_rows(1, 1),
            Operation::Add { .. } => costs::lane_rows(2, 1),
            Operation::Sum { terms, .. } => costs::lane_rows(terms.len(), 1),
            Operation::Div { .. } | Operation::Scalar { function: Primitive::Sqrt, .. } => costs::LANE_DIVISION,
            Operation::Scalar { function, .. } => costs::map(*function, LANES),
            Operation::Linear(linear) => {
                linear.blocks.as_ref().map_or(f64::INFINITY, |all| costs::lane_rows(entries(all), linear.out.len()))
            }
            Operation::Array(array) => array.lane_work(),
            _ => f64::INFINITY,
        };
        self.operations.iter().map(work).sum::<f64>() / LANES as f64
    }

    /// Run code whose `lane_work` is finite. The workspace lends only its scratch, and is charged nothing.
    pub fn run_in_lanes(&self, arena: &mut LaneArena, workspace: &mut Workspace) {
        run(&self.operations, arena.lanes(), workspace);
    }
}

#[multiversion(targets("x86_64+avx512f+avx512dq+avx512vl", "x86_64+avx2+fma"))]
fn run(operations: &[Operation], arena: &mut [Lanes], workspace: &mut Workspace) {
    for operation in operations {
        let at = |address: u32| &arena[address as usize];
        let (out, value) = match *operation {
            Operation::Scale { out, a, coefficient, offset } => (out, plus([offset; LANES], coefficient, at(a))),
            Operation::Add { out, a, b, coefficients, offset } => {
                (out, plus(plus([offset; LANES], coefficients[0], at(a)), coefficients[1], at(b)))
            }
            Operation::Sum { out, ref terms, offset } => {
                let mut sum = [offset; LANES];
                for &(a, coefficient) in terms {
                    sum = plus(sum, coefficient, at(a));
                }
                (out, sum)
            }
            Operation::Mul { out, a, b } => (out, each_lane(|i| at(a)[i] * at(b)[i])),
            Operation::Div { out, a, b } => (out, each_lane(|i| at(a)[i] / at(b)[i])),
            Operation::Scalar { function: Primitive::Sqrt, out, operands: [a, ..] } => {
                (out, each_lane(|i| at(a)[i].sqrt()))
            }
            Operation::Scalar { function, out, operands: [a, b, c] } => {
                let mut value = [0.0; LANES];
                map(function, &mut value, at(a), at(b), at(c));
                (out, value)
            }
            Operation::Linear(ref linear) => {
                run_linear(linear, arena);
                continue;
            }
            Operation::Array(ref array) => {
                array.run_in_lanes(arena, workspace);
                continue;
            }
            _ => unreachable!("code that draws or stores has no lane work"),
        };
        arena[out as usize] = value;
    }
}

/// sum + coefficient * x
#[inline(always)]
fn plus(sum: Lanes, coefficient: f64, x: &Lanes) -> Lanes {
    each_lane(|i| sum[i] + coefficient * x[i])
}

/// Every entry reads a whole vector, so in lanes one loop suits every shape of matrix.
#[inline(always)]
fn run_linear(linear: &Linear, arena: &mut [Lanes]) {
    for (row, out) in arena[linear.out.clone()].iter_mut().enumerate() {
        *out = [linear.offset.at(row); LANES];
    }
    for block in linear.blocks.as_deref().expect("a Linear without its blocks has no lane work") {
        let mut terms = block.addresses.iter().zip(&block.coefficients);
        for row in block.rows.chunk_by(|a, b| a == b) {
            let out = linear.out.start + row[0] as usize;
            let mut sum = arena[out];
            for (&address, &coefficient) in terms.by_ref().take(row.len()) {
                sum = plus(sum, coefficient, &arena[address as usize]);
            }
            arena[out] = sum;
        }
    }
}

impl Array {
    fn lane_work(&self) -> f64 {
        let numbers = self.out.len() + self.inputs.iter().map(Range::len).sum::<usize>();
        match &self.kernel {
            Kernel::Map(function) | Kernel::Simd(function) => costs::map(*function, LANES * self.out.len()),
            Kernel::Segments(segments) if segments.function == SegmentFunction::Categorical => f64::INFINITY,
            Kernel::Segments(segments) if segments.function == SegmentFunction::Logsumexp => {
                costs::lane_logsumexp(self.inputs[0].len())
            }
            Kernel::Sparse(function, pattern) if *function != SparseFunction::SelectedInverse => {
                pattern.lane_work(*function)
            }
            _ => costs::lane_by_lane(self.work, numbers),
        }
    }

    #[inline(always)]
    fn run_in_lanes(&self, arena: &mut [Lanes], workspace: &mut Workspace) {
        let (before, rest) = arena.split_at_mut(self.out.start);
        let (out, after) = rest.split_at_mut(self.out.len());
        let input = |at: &Range<usize>| match at.start.checked_sub(self.out.end) {
            Some(start) => &after[start..][..at.len()],
            None => before.get(at.clone()).unwrap_or_default(),
        };
        let inputs = [input(&self.inputs[0]), input(&self.inputs[1]), input(&self.inputs[2])];
        match &self.kernel {
            Kernel::Map(function) | Kernel::Simd(function) => map_in_lanes(*function, out, inputs),
            Kernel::Segments(segments) if segments.function == SegmentFunction::Logsumexp => {
                simd::logsumexp_in_lanes(out, inputs[0], &segments.starts);
            }
            Kernel::Sparse(SparseFunction::Factor, pattern) => sparse::lanes::factor(pattern, out, inputs[0]),
            Kernel::Sparse(SparseFunction::Solve, pattern) => sparse::lanes::solve(pattern, out, inputs[0], inputs[1]),
            Kernel::Sparse(SparseFunction::SolveTransposed, pattern) => {
                sparse::lanes::solve_transposed(pattern, out, inputs[0], inputs[1]);
            }
            kernel => lane_by_lane(kernel, out, inputs, workspace),
        }
    }
}

/// An operand with a single address is repeated. If none is, the lanes only make the arrays longer.
#[inline(always)]
fn map_in_lanes(function: Primitive, out: &mut [Lanes], [a, b, c]: [&[Lanes]; 3]) {
    if out.len() == 1 || (a.len() != 1 && b.len() != 1 && c.len() != 1) {
        return map(function, out.as_flattened_mut(), a.as_flattened(), b.as_flattened(), c.as_flattened());
    }
    for (row, out) in out.iter_mut().enumerate() {
        let [a, b, c] = [repeated(a, row), repeated(b, row), repeated(c, row)];
        match function {
            Primitive::Mul => *out = each_lane(|i| a[i] * b[i]),
            _ => map(function, out, a, b, c),
        }
    }
}

#[inline(always)]
fn repeated(operand: &[Lanes], row: usize) -> &Lanes {
    operand.get(row).or(operand.first()).unwrap_or(&[0.0; LANES])
}

/// Give the usual kernel one lane at a time.
#[inline(never)]
fn lane_by_lane(kernel: &Kernel, out: &mut [Lanes], inputs: [&[Lanes]; 3], workspace: &mut Workspace) {
    let mut numbers = std::mem::take(&mut workspace.scratch.lane);
    let (result, operands) = room(&mut numbers, out.len() + inputs[0].len() + inputs[1].len()).split_at_mut(out.len());
    let (first, second) = operands.split_at_mut(inputs[0].len());
    for lane in 0..LANES {
        first.iter_mut().zip(inputs[0]).for_each(|(number, lanes)| *number = lanes[lane]);
        second.iter_mut().zip(inputs[1]).for_each(|(number, lanes)| *number = lanes[lane]);
        kernel.run(result, |k| [&*first, second, &[]][k], workspace);
        out.iter_mut().zip(&*result).for_each(|(lanes, number)| lanes[lane] = *number);
    }
    workspace.scratch.lane = numbers;
}

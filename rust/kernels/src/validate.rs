//! The checks that let the hot loops go without bounds checks.
//!
//! Once [`check`] has passed an instruction, everything that it reads or writes is inside the arena, and what it
//! writes is apart from what it reads.

use std::fmt;
use std::ops::Range;

use crate::program::{Block, Instruction, Operand};

/// Why a program, a state or a snapshot was refused.
#[derive(Debug)]
pub struct Invalid(pub String);

impl fmt::Display for Invalid {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for Invalid {}

pub fn require(condition: bool, problem: &str) -> Result<(), Invalid> {
    if condition { Ok(()) } else { Err(Invalid(problem.to_owned())) }
}

/// The addresses of an array. An absurd size saturates, so it cannot wrap round into range.
pub fn span(address: usize, size: usize) -> Range<usize> {
    address..address.saturating_add(size)
}

pub fn all_below(indices: &[u32], limit: usize) -> bool {
    indices.iter().max().is_none_or(|&largest| (largest as usize) < limit)
}

fn any_inside(addresses: &[u32], array: &Range<usize>) -> bool {
    addresses.iter().any(|&address| array.contains(&(address as usize)))
}

pub fn check(instruction: &Instruction, arena_size: usize, tallies: usize) -> Result<(), Invalid> {
    check_form(instruction, arena_size, tallies)?;
    let written = writes(instruction);
    require(written.end <= arena_size, "an instruction writes outside the arena")?;
    for read in reads(instruction) {
        require(read.end <= arena_size, "an instruction reads outside the arena")?;
        let apart = read.start.max(written.start) >= read.end.min(written.end);
        require(apart, "an instruction's output overlaps its input")?;
    }
    Ok(())
}

/// Check whatever [`reads`] and [`writes`] take for granted or do not cover.
fn check_form(instruction: &Instruction, arena_size: usize, tallies: usize) -> Result<(), Invalid> {
    match instruction {
        Instruction::Map { function, operands, .. } => {
            require(operands.len() == function.arity(), "a Map has the wrong number of operands")?;
            require(operands.iter().all(|operand| operand.stride <= 1), "a Map's strides must be 0 or 1")
        }
        Instruction::Linear { out, offset, blocks } => {
            blocks.iter().try_for_each(|block| check_block(block, span(*out, offset.len()), arena_size))
        }
        Instruction::Take { .. } | Instruction::Put { .. } => Ok(()),
        Instruction::Segments { starts, .. } => {
            require(!starts.is_empty() && starts.is_sorted(), "the starts of Segments must not be empty or decrease")
        }
        Instruction::Matrices { function, operands, .. } => {
            let [result, first, second] = function.sizes();
            require(result > 0 && first > 0, "Matrices cannot be empty")?;
            require(operands.len() == 1 + usize::from(second > 0), "Matrices has the wrong number of operands")
        }
        Instruction::Sparse { function, starts, operands, .. } => {
            require(!starts.is_empty(), "the starts of Sparse must not be empty")?;
            require(operands.len() == 1 + usize::from(function.solves()), "Sparse has the wrong number of operands")
        }
        Instruction::Scan { body, .. } => body.iter().try_for_each(|inner| check(inner, arena_size, tallies)),
        Instruction::Store { source, addresses, tally } => {
            let values = span(*source, addresses.len());
            require(!any_inside(addresses, &values), "a Store's output overlaps its input")?;
            require(all_below(addresses, arena_size), "a Store writes outside the arena")?;
            require(*tally < tallies, "a Store's tally is out of range")
        }
    }
}

fn check_block(block: &Block, written: Range<usize>, arena_size: usize) -> Result<(), Invalid> {
    let Block { rows, addresses, coefficients } = block;
    require(
        rows.len() == addresses.len() && rows.len() == coefficients.len(),
        "a Linear block's arrays differ in size",
    )?;
    require(rows.iter().zip(addresses).is_sorted(), "a Linear block is not sorted by row and then address")?;
    require(all_below(rows, written.len()), "a Linear block has a row outside its output")?;
    require(all_below(addresses, arena_size), "a Linear reads outside the arena")?;
    require(!any_inside(addresses, &written), "a Linear's output overlaps its input")
}

/// The array that an instruction writes. A Store's scattered addresses are left out.
pub fn writes(instruction: &Instruction) -> Range<usize> {
    match instruction {
        Instruction::Map { out, size, .. }
        | Instruction::Take { out, size, .. }
        | Instruction::Put { out, size, .. }
        | Instruction::Scan { out, size, .. } => span(*out, *size),
        Instruction::Linear { out, offset, .. } => span(*out, offset.len()),
        Instruction::Segments { function, out, starts, .. } => {
            let last = starts.len() - 1;
            span(*out, if function.keeps_size() { (starts[last] - starts[0]) as usize } else { last })
        }
        Instruction::Matrices { function, out, count, .. } => span(*out, count.saturating_mul(function.sizes()[0])),
        Instruction::Sparse { function, out, starts, rows, .. } => {
            span(*out, if function.solves() { starts.len() - 1 } else { rows.len() })
        }
        Instruction::Store { .. } => 0..0,
    }
}

/// The arrays that an instruction reads. A Linear's scattered addresses and a Scan's body are left out.
pub fn reads(instruction: &Instruction) -> Vec<Range<usize>> {
    match instruction {
        Instruction::Map { size, operands, .. } => {
            let read = |&Operand { address, stride }| span(address, if stride == 0 { 1.min(*size) } else { *size });
            operands.iter().map(read).collect()
        }
        Instruction::Linear { .. } => vec![],
        Instruction::Take { size, table, table_size, index, .. } => {
            vec![span(*table, *table_size), span(*index, *size)]
        }
        Instruction::Put { values, count, index, .. } => vec![span(*values, *count), span(*index, *count)],
        Instruction::Segments { source, starts, .. } => {
            let (first, last) = (starts[0] as usize, starts[starts.len() - 1] as usize);
            vec![span(source.saturating_add(first), last - first)]
        }
        Instruction::Matrices { function, count, operands, .. } => operands
            .iter()
            .zip(&function.sizes()[1..])
            .map(|(&at, &size)| span(at, count.saturating_mul(size)))
            .collect(),
        Instruction::Sparse { starts, rows, operands, .. } => {
            operands.iter().zip([rows.len(), starts.len() - 1]).map(|(&at, size)| span(at, size)).collect()
        }
        Instruction::Scan { size, result, .. } => vec![span(*result, *size)],
        Instruction::Store { source, addresses, .. } => vec![span(*source, addresses.len())],
    }
}

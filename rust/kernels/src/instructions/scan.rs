//! A Scan is unrolled when it is loaded: its body is cut into single elements, which are sorted into waves, each
//! reading only earlier ones. Running it is then no different from running any other code.

use std::ops::Range;

use foldhash::HashMap;

use super::linear::merge;
use crate::program::{Instruction, Operand};
use crate::validate::{Invalid, reads, require, writes};

/// The smallest part of an instruction that can run by itself.
pub enum Piece {
    /// out = offset + the sum of coefficient * arena[address]
    Row {
        out: usize,
        offset: f64,
        terms: Vec<(u32, f64)>,
    },
    Whole(Instruction),
}

/// The pieces of a validated Scan, in an order in which they can run.
pub fn unroll(out: usize, size: usize, body: &[Instruction], result: usize) -> Result<Vec<Piece>, Invalid> {
    let copy = |i: usize| Piece::Row { out: out + i, offset: 0.0, terms: vec![((result + i) as u32, 1.0)] };
    let mut pieces: Vec<Piece> = (0..size).map(copy).collect();
    for instruction in body {
        cut(instruction, &mut pieces)?;
    }
    let waves = waves(&inputs(&pieces)?)?;
    let mut ordered: Vec<(u32, Piece)> = waves.into_iter().zip(pieces).collect();
    ordered.sort_by_key(|&(wave, _)| wave);
    let mut originals = HashMap::default();
    ordered.iter_mut().for_each(|(_, piece)| piece.bypass_copies(&mut originals));
    ordered.dedup_by(|(wave, next), (last_wave, last)| wave == last_wave && last.absorb(next));
    Ok(ordered.into_iter().map(|(_, piece)| piece).collect())
}

impl Piece {
    /// Read the originals of the copies that earlier pieces made, and so not wait for those. Note a copy if this is one.
    fn bypass_copies(&mut self, originals: &mut HashMap<u32, u32>) {
        let original = |address: u32| originals.get(&address).copied().unwrap_or(address);
        match self {
            Piece::Row { out, offset, terms } => {
                terms.iter_mut().for_each(|(address, _)| *address = original(*address));
                if let (0.0, &[(source, 1.0)]) = (*offset, &terms[..]) {
                    originals.insert(*out as u32, source);
                }
            }
            Piece::Whole(Instruction::Map { operands, .. }) => {
                operands.iter_mut().for_each(|operand| operand.address = original(operand.address as u32) as usize);
            }
            Piece::Whole(_) => {}
        }
    }

    /// Join neighbouring segments again, since starting one costs more than a few elements do.
    fn absorb(&mut self, next: &Piece) -> bool {
        let (Piece::Whole(this), Piece::Whole(next)) = (self, next) else { return false };
        let follows = writes(this).end == writes(next).start;
        match (this, next) {
            (
                Instruction::Segments { function, source, starts, .. },
                Instruction::Segments { function: other, source: other_source, starts: more, .. },
            ) if follows && function == other && source == other_source && starts.last() == more.first() => {
                starts.extend(&more[1..]);
                true
            }
            _ => false,
        }
    }
}

/// The rows of a Linear, or the elements, segments or matrices of another instruction.
pub fn cut(instruction: &Instruction, pieces: &mut Vec<Piece>) -> Result<(), Invalid> {
    let mut add =
        |count: usize, part: &dyn Fn(usize) -> Instruction| pieces.extend((0..count).map(part).map(Piece::Whole));
    match *instruction {
        Instruction::Map { function, out, size, ref operands } => add(size, &|i| {
            let operands = operands.iter().map(|x| Operand { address: x.address + i * x.stride, stride: 0 }).collect();
            Instruction::Map { function, out: out + i, size: 1, operands }
        }),
        Instruction::Linear { out, ref offset, ref blocks } => {
            let all = merge(blocks);
            let mut next = 0;
            for (row, &offset) in offset.iter().enumerate() {
                let count = all.rows[next..].iter().take_while(|&&other| other as usize == row).count();
                let terms = (next..next + count).map(|k| (all.addresses[k], all.coefficients[k])).collect();
                pieces.push(Piece::Row { out: out + row, offset, terms });
                next += count;
            }
        }
        Instruction::Take { out, size, table, table_size, index } => {
            add(size, &|i| Instruction::Take { out: out + i, size: 1, table, table_size, index: index + i });
        }
        Instruction::Put { .. } => add(1, &|_| instruction.clone()),
        Instruction::Segments { function, out, source, ref starts } => add(starts.len() - 1, &|s| {
            let out = out + if function.keeps_size() { (starts[s] - starts[0]) as usize } else { s };
            Instruction::Segments { function, out, source, starts: starts[s..s + 2].to_vec() }
        }),
        Instruction::Matrices { function, out, count, ref operands } => add(count, &|i| {
            let sizes = function.sizes();
            let operands = operands.iter().zip(&sizes[1..]).map(|(address, size)| address + i * size).collect();
            Instruction::Matrices { function, out: out + i * sizes[0], count: 1, operands }
        }),
        Instruction::Sparse { .. } | Instruction::Scan { .. } | Instruction::Store { .. } => {
            return Err(Invalid("a Scan cannot hold a Sparse, a Store or another Scan".to_owned()));
        }
    }
    Ok(())
}

/// For each piece, the nodes that it must wait for.
///
/// The first nodes are the pieces. After them comes one for each array that is read whole, so that n elements reading
/// one table of size m make n + m edges and not n m.
fn inputs(pieces: &[Piece]) -> Result<Vec<Vec<usize>>, Invalid> {
    let mut writers = Vec::new();
    for (node, piece) in pieces.iter().enumerate() {
        let written = match piece {
            Piece::Row { out, .. } => *out..out + 1,
            Piece::Whole(instruction) => writes(instruction),
        };
        writers.resize(writers.len().max(written.end), None);
        for writer in &mut writers[written] {
            require(writer.replace(node as u32).is_none(), "a Scan writes an address twice")?;
        }
    }
    let writer = |address: usize| writers.get(address).copied().flatten().map(|node| node as usize);

    let mut inputs = vec![Vec::new(); pieces.len()];
    let mut arrays: HashMap<Range<usize>, usize> = HashMap::default();
    for (node, piece) in pieces.iter().enumerate() {
        inputs[node] = match piece {
            Piece::Row { terms, .. } => terms.iter().filter_map(|&(address, _)| writer(address as usize)).collect(),
            Piece::Whole(instruction) => {
                let node_for = |read: Range<usize>| match read.len() {
                    1 => writer(read.start),
                    _ => Some(*arrays.entry(read.clone()).or_insert_with(|| {
                        inputs.push(read.filter_map(writer).collect());
                        inputs.len() - 1
                    })),
                };
                reads(instruction).into_iter().filter_map(node_for).collect()
            }
        };
    }
    Ok(inputs)
}

/// Each node's wave, counted from 1: one more than that of the latest that it waits for. The search is depth first,
/// with its own stack, since chains can be long.
fn waves(inputs: &[Vec<usize>]) -> Result<Vec<u32>, Invalid> {
    let (mut entered, mut waves, mut path) = (vec![false; inputs.len()], vec![0; inputs.len()], Vec::new());
    for root in 0..inputs.len() {
        if !std::mem::replace(&mut entered[root], true) {
            path.push((root, inputs[root].iter()));
        }
        while let Some((node, waiting)) = path.last_mut() {
            if let Some(&input) = waiting.find(|&&input| waves[input] == 0) {
                require(!std::mem::replace(&mut entered[input], true), "an element of a Scan depends on itself")?;
                path.push((input, inputs[input].iter()));
            } else {
                waves[*node] = 1 + inputs[*node].iter().map(|&input| waves[input]).max().unwrap_or(0);
                path.pop();
            }
        }
    }
    Ok(waves)
}

//! Loading checks each instruction, and turns it into the quickest operations for its size.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Array, Code, Draw, Kernel, Operation};
use crate::costs;
use crate::instructions::linear::{self, Linear};
use crate::instructions::scan::{self, Piece};
use crate::instructions::segments::Segments;
use crate::instructions::sparse::Pattern;
use crate::program::{Block, Instruction, MapFunction, Primitive};
use crate::validate::{self, Invalid};

type Shared = (Arc<[Block]>, Arc<Linear>);

/// What all the code of one program shares.
pub struct Loader {
    pub arena_size: usize,
    pub tallies: usize,
    patterns: Vec<Arc<Pattern>>,
    /// By the address of their blocks, which are held so that no others can take it, and by their output.
    linears: HashMap<(usize, usize), Shared>,
}

impl Loader {
    pub fn new(arena_size: usize, tallies: usize) -> Result<Self, Invalid> {
        validate::require(arena_size.max(tallies) < u32::MAX as usize, "a program's addresses must fit in 32 bits")?;
        Ok(Self { arena_size, tallies, patterns: Vec::new(), linears: HashMap::new() })
    }

    pub fn load(&mut self, instructions: &[Instruction]) -> Result<Code, Invalid> {
        let mut code = Code { operations: Vec::new(), arena_size: self.arena_size, work: costs::START_CODE };
        for instruction in instructions {
            validate::check(instruction, self.arena_size, self.tallies)?;
            self.lower(instruction, &mut code)?;
        }
        Ok(code)
    }

    fn lower(&mut self, instruction: &Instruction, code: &mut Code) -> Result<(), Invalid> {
        let (kernel, work) = match *instruction {
            Instruction::Map { size: 0, .. } => return Ok(()),
            Instruction::Map { function: MapFunction::Variate(variate), out, size, ref operands } => {
                let parameter = |k: usize| operands.get(k).map_or((0, 0), |x| (x.address as u32, x.stride as u32));
                let draw = Draw { variate, out: out..out + size, parameters: std::array::from_fn(parameter) };
                code.push(Operation::Draw(Box::new(draw)), costs::draws(variate, size));
                return Ok(());
            }
            Instruction::Map { function: MapFunction::Primitive(function), out, size, ref operands } => {
                let work = costs::map(function, size);
                if function.work() * size as f64 > work {
                    let direct = costs::simd_element(function).is_some() && (size == 1 || operands[0].stride == 1);
                    (if direct { Kernel::Simd(function) } else { Kernel::Map(function) }, work)
                } else {
                    for i in 0..size {
                        let at = |k: usize| operands.get(k).unwrap_or(&operands[0]);
                        let operands = std::array::from_fn(|k| (at(k).address + i * at(k).stride) as u32);
                        code.push_scalar(function, (out + i) as u32, operands);
                    }
                    return Ok(());
                }
            }
            Instruction::Linear { out, ref offset, ref blocks } => {
                let (_, array) = (self.linears.entry((blocks.as_ptr() as usize, out)))
                    .or_insert_with(|| (blocks.clone(), Arc::new(Linear::new(out, offset, blocks))));
                if costs::scalar_rows(linear::entries(blocks), offset.len()) > array.work() {
                    let work = array.work();
                    code.push(Operation::Linear(array.clone()), work);
                    return Ok(());
                }
                let mut rows = Vec::new();
                scan::cut(instruction, &mut rows)?;
                return self.lower_pieces(rows, code);
            }
            Instruction::Scan { out, size, ref body, result } => {
                let pieces = scan::unroll(out, size, body, result)?;
                code.work += costs::SCAN_PIECE * pieces.len() as f64;
                return self.lower_pieces(pieces, code);
            }
            Instruction::Store { source, ref addresses, tally } => {
                code.push_store(source as u32, addresses, tally as u32);
                return Ok(());
            }
            Instruction::Take { size, .. } => (Kernel::Take, costs::take(size)),
            Instruction::Put { size, count, .. } => (Kernel::Put, costs::put(size, count)),
            Instruction::Segments { function, ref starts, .. } => {
                let segments = Segments::new(function, starts);
                let work = segments.work();
                (Kernel::Segments(segments), work)
            }
            Instruction::Matrices { function, count, .. } => {
                (Kernel::Matrices(function), costs::matrices(function, count))
            }
            Instruction::Sparse { function, ref starts, ref rows, .. } => {
                let pattern = self.pattern(starts, rows)?;
                let work = pattern.work(function);
                (Kernel::Sparse(function, pattern), work)
            }
        };
        let reads = validate::reads(instruction);
        let inputs = std::array::from_fn(|k| reads.get(k).cloned().unwrap_or(0..0));
        let array = Array { kernel, out: validate::writes(instruction), inputs, work };
        code.push(Operation::Array(Box::new(array)), work);
        Ok(())
    }

    fn lower_pieces(&mut self, pieces: Vec<Piece>, code: &mut Code) -> Result<(), Invalid> {
        for piece in pieces {
            match piece {
                Piece::Row { out, offset, terms } => code.push_row(out as u32, offset, terms),
                Piece::Whole(instruction) => self.lower(&instruction, code)?,
            }
        }
        Ok(())
    }

    fn pattern(&mut self, starts: &[u32], rows: &[u32]) -> Result<Arc<Pattern>, Invalid> {
        if let Some(known) = self.patterns.iter().find(|pattern| pattern.is(starts, rows)) {
            return Ok(known.clone());
        }
        let pattern = Arc::new(Pattern::new(starts, rows)?);
        self.patterns.push(pattern.clone());
        Ok(pattern)
    }
}

impl Code {
    fn push(&mut self, operation: Operation, work: f64) {
        self.operations.push(operation);
        self.work += work;
    }

    fn push_scalar(&mut self, function: Primitive, out: u32, operands: [u32; 3]) {
        let [a, b, _] = operands;
        let operation = match function {
            Primitive::Mul => Operation::Mul { out, a, b },
            Primitive::Square => Operation::Mul { out, a, b: a },
            Primitive::Div => Operation::Div { out, a, b },
            _ => Operation::Scalar { function, out, operands },
        };
        self.push(operation, function.work());
    }

    fn push_row(&mut self, out: u32, offset: f64, terms: Vec<(u32, f64)>) {
        let work = costs::scalar_rows(terms.len(), 1);
        let operation = match terms[..] {
            [(a, coefficient)] => Operation::Scale { out, a, coefficient, offset },
            [(a, first), (b, second)] => Operation::Add { out, a, b, coefficients: [first, second], offset },
            _ => Operation::Sum { out, terms: terms.into(), offset },
        };
        self.push(operation, work);
    }

    fn push_store(&mut self, source: u32, addresses: &[u32], tally: u32) {
        let size = addresses.len() as u32;
        match *addresses {
            [address] => self.push(Operation::StoreOne { source, address, tally }, costs::STORE_ONE),
            [first, ..] if size >= 8 && addresses.windows(2).all(|pair| pair[1] == pair[0] + 1) => {
                self.push(Operation::StoreRun { source, first, size, tally }, costs::store_run(size));
            }
            _ => {
                self.push(Operation::Store { source, addresses: addresses.into(), tally }, costs::store_scattered(size))
            }
        }
    }
}

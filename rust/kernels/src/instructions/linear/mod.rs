//! out = offset + A arena, as a few passes over the output, each with a loop that suits its part of A.

mod choose;
mod pass;

use std::ops::Range;
use std::sync::Arc;

use self::pass::{Pass, Start, Weights};
use crate::costs;
use crate::program::Block;
use crate::workspace::Arena;

/// With more entries than this, the fixed cost of a pass is too small to be worth merging blocks for.
const MOST_MERGED: usize = 4096;
/// The most entries that are also kept as they came, for running in lanes.
const MOST_KEPT: usize = 1 << 18;

pub struct Linear {
    pub out: Range<usize>,
    pub offset: Weights,
    pub blocks: Option<Arc<[Block]>>,
    passes: Vec<Pass>,
}

impl Linear {
    pub fn new(out: usize, offset: &[f64], blocks: &Arc<[Block]>) -> Self {
        let mut passes: Vec<Pass> = blocks.iter().flat_map(choose::passes).collect();
        if blocks.len() > 1 && entries(blocks) <= MOST_MERGED {
            let merged = choose::passes(&merge(blocks));
            if work(&merged) < work(&passes) {
                passes = merged;
            }
        }
        // A first pass that covers every row can add the offset as it goes.
        passes.sort_by_key(|pass| pass.rows.len() != offset.len());
        let blocks = (entries(blocks) <= MOST_KEPT).then(|| blocks.clone());
        Self { out: out..out + offset.len(), offset: Weights::new(offset), blocks, passes }
    }

    pub fn work(&self) -> f64 {
        costs::start_linear(self.out.len()) + work(&self.passes)
    }
}

fn work(passes: &[Pass]) -> f64 {
    passes.iter().map(Pass::work).sum()
}

pub fn entries(blocks: &[Block]) -> usize {
    blocks.iter().map(|block| block.rows.len()).sum()
}

/// All the entries as one block.
pub fn merge(blocks: &[Block]) -> Block {
    let mut entries: Vec<_> =
        blocks.iter().flat_map(|block| block.rows.iter().zip(&block.addresses).zip(&block.coefficients)).collect();
    entries.sort_by_key(|&(place, _)| place);
    let ((rows, addresses), coefficients) = entries.into_iter().map(|((&row, &at), &value)| ((row, at), value)).unzip();
    Block { rows, addresses, coefficients }
}

/// # Safety
/// The instruction must have passed `validate::check` for this arena.
#[inline(always)]
pub unsafe fn linear(linear: &Linear, arena: Arena) {
    // SAFETY: the output is inside the arena, and no pass reads it through the arena.
    let out = unsafe { arena.write(&linear.out) };
    let mut start = Start::Offset(&linear.offset);
    if linear.passes.first().is_none_or(|first| first.rows.len() != out.len()) {
        start.write(out);
        start = Start::Output;
    }
    for pass in &linear.passes {
        // SAFETY: these are the pass's own rows, and its addresses were checked with the instruction.
        unsafe { pass.run(&mut out[pass.rows.clone()], start, arena) };
        start = Start::Output;
    }
}

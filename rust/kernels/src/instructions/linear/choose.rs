//! Recognise the shape of a block of entries, and lay it out for the loop that suits it.
//!
//! The thresholds are where the costs in `Pass::work` cross.

use std::ops::Range;

use super::pass::{Kernel, PANEL, Pass, Weights};
use crate::program::Block;

/// A dense loop is about this many times as fast for each entry, so it may be padded with zeros up to this factor.
const MOST_PADDING: usize = 4;
/// Rows of this many entries repay the fixed cost of a dot product.
const LONG_ROW: usize = 16;
const MOST_COLUMNS: usize = 256;

pub fn passes(block: &Block) -> Vec<Pass> {
    let (Some(&first), Some(&last)) = (block.rows.first(), block.rows.last()) else { return vec![] };
    let rows = first as usize..last as usize + 1;
    let shape = Shape::new(block, rows.clone());
    let kernels = match shape.width() {
        Some(1) => vec![shape.layer(0, 1)],
        Some(width @ 2..=4) => shape.narrow(width),
        _ => vec![shape.stretches().or_else(|| shape.tall()).unwrap_or_else(|| shape.sparse())],
    };
    kernels.into_iter().map(|kernel| Pass { rows: rows.clone(), kernel }).collect()
}

/// A block, with the start of each of its rows.
struct Shape<'a> {
    block: &'a Block,
    height: usize,
    entries: usize,
    starts: Vec<u32>,
}

impl<'a> Shape<'a> {
    fn new(block: &'a Block, rows: Range<usize>) -> Self {
        let mut starts = vec![0; rows.len() + 1];
        for &row in &block.rows {
            starts[row as usize - rows.start + 1] += 1;
        }
        for row in 0..rows.len() {
            starts[row + 1] += starts[row];
        }
        Self { block, height: rows.len(), entries: block.rows.len(), starts }
    }

    fn rows(&self) -> impl Iterator<Item = Range<usize>> {
        self.starts.windows(2).map(|pair| pair[0] as usize..pair[1] as usize)
    }

    /// The number of entries in a row, if it is the same in all.
    fn width(&self) -> Option<usize> {
        let width = self.entries / self.height;
        self.rows().all(|row| row.len() == width).then_some(width)
    }

    /// Whether a dense layout of `cells` numbers is `padded`; None if it is too empty, or a zero would be ambiguous.
    fn padding(&self, cells: usize) -> Option<bool> {
        let distinct = self.rows().all(|row| self.block.addresses[row].is_sorted_by(|a, b| a < b));
        let padded = cells > self.entries;
        let usable =
            cells <= MOST_PADDING * self.entries && distinct && !(padded && self.block.coefficients.contains(&0.0));
        usable.then_some(padded)
    }

    /// Entry number `which` of every row.
    fn layer(&self, which: usize, width: usize) -> Kernel {
        let addresses: Vec<u32> = self.block.addresses[which..].iter().step_by(width).copied().collect();
        let coefficients: Vec<f64> = self.block.coefficients[which..].iter().step_by(width).copied().collect();
        let (first, weights) = (addresses[0], Weights::new(&coefficients));
        if addresses.iter().all(|&address| address == first) {
            Kernel::Broadcast { address: first, weights }
        } else if addresses.windows(2).all(|pair| pair[1] == pair[0] + 1) {
            Kernel::Run { source: first as usize..first as usize + self.height, weights }
        } else {
            Kernel::Gather { addresses, weights }
        }
    }

    /// Two to four entries in every row.
    fn narrow(&self, width: usize) -> Vec<Kernel> {
        if self.height >= 2 * PANEL {
            if let Some(tall) = self.tall() {
                return vec![tall];
            }
            let layers: Vec<Kernel> = (0..width).map(|which| self.layer(which, width)).collect();
            if !layers.iter().any(|layer| matches!(layer, Kernel::Gather { .. })) {
                return layers;
            }
        }
        vec![Kernel::Table {
            width,
            addresses: self.block.addresses.clone(),
            coefficients: self.block.coefficients.clone(),
        }]
    }

    fn stretches(&self) -> Option<Kernel> {
        let Block { addresses, coefficients, .. } = self.block;
        if self.entries < LONG_ROW * self.height {
            return None;
        }
        let (mut sources, mut cells) = (Vec::new(), 0);
        for row in self.rows() {
            let source =
                if row.is_empty() { 0..0 } else { addresses[row.start] as usize..addresses[row.end - 1] as usize + 1 };
            cells += source.len();
            sources.push((source.clone(), cells - source.len()));
        }
        let padded = self.padding(cells)?;
        let mut weights = vec![0.0; cells];
        for (row, (source, first)) in self.rows().zip(&sources) {
            for k in row {
                weights[first + addresses[k] as usize - source.start] = coefficients[k];
            }
        }
        Some(Kernel::Stretches { sources, weights: Weights::new(&weights), padded })
    }

    fn tall(&self) -> Option<Kernel> {
        let Block { addresses, coefficients, .. } = self.block;
        let most_columns = MOST_COLUMNS.min(MOST_PADDING * self.entries / self.height.next_multiple_of(PANEL));
        let mut columns = Vec::new();
        for &address in addresses {
            if let Err(place) = columns.binary_search(&address) {
                columns.insert(place, address);
                if columns.len() > most_columns {
                    return None;
                }
            }
        }
        let padded = self.padding(self.height * columns.len())?;
        let mut panels = vec![[0.0; PANEL]; self.height.div_ceil(PANEL) * columns.len()];
        for (i, row) in self.rows().enumerate() {
            for k in row {
                let column = columns.partition_point(|&address| address < addresses[k]);
                panels[i / PANEL * columns.len() + column][i % PANEL] = coefficients[k];
            }
        }
        Some(Kernel::Tall { columns, panels, padded })
    }

    fn sparse(&self) -> Kernel {
        let Block { addresses, coefficients, .. } = self.block;
        if self.entries >= 5 * self.height {
            return Kernel::Rows {
                starts: self.starts.clone(),
                addresses: addresses.clone(),
                weights: Weights::new(coefficients),
            };
        }
        // Neighbouring rows take turns, so that an addition need not wait for the one before.
        let mut order: Vec<(usize, usize)> =
            self.rows().enumerate().flat_map(|(i, row)| row.map(move |k| (i, k))).collect();
        for nearby in order.chunks_mut(256) {
            nearby.sort_by_key(|&(i, k)| k - self.starts[i] as usize);
        }
        Kernel::Scatter { entries: order.into_iter().map(|(i, k)| (i as u32, addresses[k], coefficients[k])).collect() }
    }
}

//! The loops that add part of a Linear to a range of its rows.

use std::ops::Range;

use multiversion::multiversion;

use crate::costs;
use crate::vector::{dot, sum};
use crate::workspace::Arena;

/// Rows of a dense matrix that are summed side by side: two SIMD registers.
pub const PANEL: usize = 8;

/// Numbers that are often all the same, and then need no memory traffic.
pub enum Weights {
    Same(f64),
    Each(Vec<f64>),
}

impl Weights {
    pub fn new(values: &[f64]) -> Self {
        match values {
            [first, rest @ ..] if rest.iter().all(|value| value == first) => Self::Same(*first),
            _ => Self::Each(values.to_vec()),
        }
    }

    #[inline(always)]
    pub fn at(&self, i: usize) -> f64 {
        match self {
            Self::Same(weight) => *weight,
            Self::Each(weights) => weights[i],
        }
    }
}

/// The kernels that are `padded` have zeros in place of absent entries. Zero times NaN is NaN, so when they get a NaN
/// they sum again without the zeros.
pub enum Kernel {
    /// Row i reads `source[i]`.
    Run { source: Range<usize>, weights: Weights },
    /// Every row reads the same number.
    Broadcast { address: u32, weights: Weights },
    /// Row i reads `addresses[i]`.
    Gather { addresses: Vec<u32>, weights: Weights },
    /// Every row has `width` entries, from two to four.
    Table { width: usize, addresses: Vec<u32>, coefficients: Vec<f64> },
    /// A dense matrix with many rows: for each panel of rows, its part of each column.
    Tall { columns: Vec<u32>, panels: Vec<[f64; PANEL]>, padded: bool },
    /// Each row reads one long stretch of the arena, and has its weights from the given start on.
    Stretches { sources: Vec<(Range<usize>, usize)>, weights: Weights, padded: bool },
    /// Compressed sparse rows.
    Rows { starts: Vec<u32>, addresses: Vec<u32>, weights: Weights },
    /// Entries one by one, as (row, address, coefficient), for rows too short and uneven to loop over.
    Scatter { entries: Vec<(u32, u32, f64)> },
}

pub struct Pass {
    pub rows: Range<usize>,
    pub kernel: Kernel,
}

/// What a pass adds to.
#[derive(Clone, Copy)]
pub enum Start<'a> {
    Offset(&'a Weights),
    Output,
}

impl Start<'_> {
    /// Make `out` hold the start, for a loop that only adds.
    #[inline(always)]
    pub fn write(self, out: &mut [f64]) -> &mut [f64] {
        match self {
            Self::Offset(Weights::Same(offset)) => out.fill(*offset),
            Self::Offset(Weights::Each(offset)) => out.copy_from_slice(offset),
            Self::Output => {}
        }
        out
    }

    /// out[i] = start[i] + term(i), where i is always below the length of `out`.
    #[inline(always)]
    fn add(self, out: &mut [f64], term: impl Fn(usize) -> f64) {
        match self {
            Self::Offset(&Weights::Same(offset)) => {
                for (i, out) in out.iter_mut().enumerate() {
                    *out = offset + term(i);
                }
            }
            Self::Offset(Weights::Each(offset)) => {
                for (i, (out, offset)) in out.iter_mut().zip(offset).enumerate() {
                    *out = offset + term(i);
                }
            }
            Self::Output => {
                for (i, out) in out.iter_mut().enumerate() {
                    *out += term(i);
                }
            }
        }
    }

    /// out[i] = start[i] + weights[i] * value(i).
    ///
    /// # Safety
    /// There must be a weight for each row of `out`.
    #[inline(always)]
    unsafe fn add_weighted(self, out: &mut [f64], weights: &Weights, value: impl Fn(usize) -> f64) {
        match weights {
            &Weights::Same(weight) => self.add(out, |i| weight * value(i)),
            Weights::Each(weights) => {
                let weights = weights.as_slice();
                // SAFETY: `add` passes only rows of `out`, and each has a weight.
                self.add(out, |i| unsafe { weights.get_unchecked(i) } * value(i));
            }
        }
    }
}

impl Pass {
    pub fn work(&self) -> f64 {
        let rows = self.rows.len() as f64;
        costs::START_PASS
            + match &self.kernel {
                Kernel::Run { .. } | Kernel::Broadcast { .. } => costs::CONTIGUOUS_ROW * rows,
                Kernel::Gather { .. } => costs::GATHERED_ROW * rows,
                Kernel::Table { addresses, .. } => costs::TABLE_ENTRY * addresses.len() as f64,
                Kernel::Tall { panels, .. } => costs::tall_matrix(rows, panels.len()),
                Kernel::Stretches { sources, .. } => sources.iter().map(|(at, _)| costs::dot_product(at.len())).sum(),
                Kernel::Rows { addresses, .. } => costs::sparse_rows(rows, addresses.len()),
                Kernel::Scatter { entries } => costs::scatter(entries.len()),
            }
    }

    /// # Safety
    /// `out` must be this pass's rows, and its addresses must be inside the arena and apart from `out`. The kernel's
    /// own arrays are indexed without checks too: `choose` gives them an entry for each row.
    #[inline(always)]
    pub unsafe fn run(&self, out: &mut [f64], start: Start, arena: Arena) {
        // SAFETY: each kernel asks for no more than this function's own contract.
        unsafe {
            match &self.kernel {
                Kernel::Run { source, weights } => run(out, start, weights, arena.read(source)),
                Kernel::Broadcast { address, weights } => broadcast(out, start, weights, arena.get(*address)),
                Kernel::Gather { addresses, weights } => gather(out, start, weights, addresses, arena),
                Kernel::Table { width, addresses, coefficients } => {
                    table(out, start, *width, addresses, coefficients, arena)
                }
                Kernel::Tall { columns, panels, padded } => tall(start.write(out), columns, panels, *padded, arena),
                Kernel::Stretches { sources, weights, padded } => {
                    stretches(start.write(out), sources, weights, *padded, arena)
                }
                Kernel::Rows { starts, addresses, weights } => {
                    rows(start.write(out), starts, addresses, weights, arena)
                }
                Kernel::Scatter { entries } => scatter(start.write(out), entries, arena),
            }
        }
    }
}

/// # Safety
/// As for [`Pass::run`].
#[multiversion(targets("x86_64+avx2+fma"))]
unsafe fn run(out: &mut [f64], start: Start, weights: &Weights, source: &[f64]) {
    // SAFETY: the source and the weights have an entry for each row.
    unsafe { start.add_weighted(out, weights, |i| *source.get_unchecked(i)) }
}

/// # Safety
/// As for [`Pass::run`].
#[multiversion(targets("x86_64+avx2+fma"))]
unsafe fn broadcast(out: &mut [f64], start: Start, weights: &Weights, value: f64) {
    // SAFETY: there is a weight for each row.
    unsafe { start.add_weighted(out, weights, |_| value) }
}

/// # Safety
/// As for [`Pass::run`].
#[inline(never)]
unsafe fn gather(out: &mut [f64], start: Start, weights: &Weights, addresses: &[u32], arena: Arena) {
    // SAFETY: each row has a weight, and an address inside the arena.
    unsafe { start.add_weighted(out, weights, |i| arena.get(*addresses.get_unchecked(i))) }
}

/// # Safety
/// As for [`Pass::run`].
#[inline(never)]
unsafe fn table(out: &mut [f64], start: Start, width: usize, addresses: &[u32], coefficients: &[f64], arena: Arena) {
    // SAFETY: each row has `width` coefficients, and as many addresses inside the arena.
    let term = |k: usize| unsafe { coefficients.get_unchecked(k) * arena.get(*addresses.get_unchecked(k)) };
    match width {
        2 => start.add(out, |i| term(2 * i) + term(2 * i + 1)),
        3 => start.add(out, |i| term(3 * i) + term(3 * i + 1) + term(3 * i + 2)),
        _ => start.add(out, |i| (term(4 * i) + term(4 * i + 1)) + (term(4 * i + 2) + term(4 * i + 3))),
    }
}

#[inline(always)]
fn product_unless_absent(coefficient: f64, x: f64) -> f64 {
    if coefficient == 0.0 { 0.0 } else { coefficient * x }
}

/// # Safety
/// As for [`Pass::run`].
#[multiversion(targets("x86_64+avx2+fma"))]
unsafe fn tall(out: &mut [f64], columns: &[u32], panels: &[[f64; PANEL]], padded: bool, arena: Arena) {
    // SAFETY: it is given only the columns' addresses, which are inside the arena.
    let value = |address: u32| unsafe { arena.get(address) };
    if padded && columns.iter().any(|&address| !value(address).is_finite()) {
        add_panels(out, columns, panels, |coefficient, address| product_unless_absent(coefficient, value(address)));
    } else {
        add_panels(out, columns, panels, |coefficient, address| coefficient * value(address));
    }
}

#[inline(always)]
fn add_panels(out: &mut [f64], columns: &[u32], panels: &[[f64; PANEL]], product: impl Fn(f64, u32) -> f64) {
    let add = |panel: usize, mut sums: [f64; PANEL]| {
        for (column, &address) in panels[panel * columns.len()..].iter().zip(columns) {
            for i in 0..PANEL {
                sums[i] += product(column[i], address);
            }
        }
        sums
    };
    let (whole, rest) = out.as_chunks_mut::<PANEL>();
    for (panel, out) in whole.iter_mut().enumerate() {
        *out = add(panel, *out);
    }
    if !rest.is_empty() {
        rest.iter_mut().zip(add(whole.len(), [0.0; PANEL])).for_each(|(out, sum)| *out += sum);
    }
}

/// # Safety
/// As for [`Pass::run`].
#[multiversion(targets("x86_64+avx2+fma"))]
unsafe fn stretches(out: &mut [f64], sources: &[(Range<usize>, usize)], weights: &Weights, padded: bool, arena: Arena) {
    for (out, (source, first)) in out.iter_mut().zip(sources).filter(|(_, (source, _))| !source.is_empty()) {
        // SAFETY: the stretch is inside the arena and apart from `out`.
        let source = unsafe { arena.read(source) };
        *out += match weights {
            Weights::Same(weight) => weight * sum(source),
            Weights::Each(weights) => match dot(source, &weights[*first..]) {
                total if padded && total.is_nan() => {
                    weights[*first..].iter().zip(source).map(|(&weight, &x)| product_unless_absent(weight, x)).sum()
                }
                total => total,
            },
        };
    }
}

/// # Safety
/// As for [`Pass::run`].
#[inline(never)]
unsafe fn rows(out: &mut [f64], starts: &[u32], addresses: &[u32], weights: &Weights, arena: Arena) {
    // SAFETY: `starts` points only at entries of `addresses`, which are inside the arena.
    let value = |k: usize| unsafe { arena.get(*addresses.get_unchecked(k)) };
    for (out, row) in out.iter_mut().zip(starts.windows(2)).filter(|(_, row)| row[0] < row[1]) {
        let row = row[0] as usize..row[1] as usize;
        *out += match weights {
            Weights::Same(weight) => weight * sum_over(row, value),
            // SAFETY: there is a weight for each address.
            Weights::Each(weights) => sum_over(row, |k| unsafe { weights.get_unchecked(k) } * value(k)),
        };
    }
}

/// # Safety
/// As for [`Pass::run`].
#[inline(never)]
unsafe fn scatter(out: &mut [f64], entries: &[(u32, u32, f64)], arena: Arena) {
    for &(row, address, coefficient) in entries {
        // SAFETY: each entry's row is one of `out`, and its address is inside the arena.
        unsafe { *out.get_unchecked_mut(row as usize) += coefficient * arena.get(address) };
    }
}

/// Four partial sums, so that an addition need not wait for the one before.
#[inline(always)]
fn sum_over(Range { start: mut k, end }: Range<usize>, term: impl Fn(usize) -> f64) -> f64 {
    let mut sums = [0.0; 4];
    while k + 4 <= end {
        sums = [sums[0] + term(k), sums[1] + term(k + 1), sums[2] + term(k + 2), sums[3] + term(k + 3)];
        k += 4;
    }
    (k..end).fold((sums[0] + sums[1]) + (sums[2] + sums[3]), |sum, k| sum + term(k))
}

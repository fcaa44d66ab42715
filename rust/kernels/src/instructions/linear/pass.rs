//! The loops that add part of a Linear to a range of its rows.

use std::ops::Range;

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
    Stretches { stretches: Vec<(Range<usize>, usize)>, weights: Weights, padded: bool },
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
    #[inline(always)]
    pub fn write(self, out: &mut [f64]) {
        match self {
            Self::Offset(Weights::Same(offset)) => out.fill(*offset),
            Self::Offset(Weights::Each(offset)) => out.copy_from_slice(offset),
            Self::Output => {}
        }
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

    /// out[i] = start[i] + weights[i] * value(i). There must be a weight for each row.
    #[inline(always)]
    unsafe fn add_weighted(self, out: &mut [f64], weights: &Weights, value: impl Fn(usize) -> f64) {
        match weights {
            &Weights::Same(weight) => self.add(out, |i| weight * value(i)),
            Weights::Each(weights) => {
                let weights = weights.as_slice();
                self.add(out, |i| unsafe { weights.get_unchecked(i) } * value(i));
            }
        }
    }
}

impl Pass {
    pub fn work(&self) -> f64 {
        let rows = self.rows.len() as f64;
        3.0 + match &self.kernel {
            Kernel::Run { .. } | Kernel::Broadcast { .. } => 0.12 * rows,
            Kernel::Gather { .. } => 0.35 * rows,
            Kernel::Table { addresses, .. } => 0.35 * addresses.len() as f64,
            Kernel::Tall { panels, .. } => 5.0 + 0.15 * rows + 0.7 * panels.len() as f64,
            Kernel::Stretches { stretches, .. } => stretches.iter().map(|(at, _)| 3.0 + 0.1 * at.len() as f64).sum(),
            Kernel::Rows { addresses, .. } => 1.5 * rows + 0.4 * addresses.len() as f64,
            Kernel::Scatter { entries } => 3.0 + 0.7 * entries.len() as f64,
        }
    }

    /// # Safety
    /// `out` must be this pass's rows, and its addresses must be inside the arena and apart from `out`. The kernel's
    /// own arrays are indexed without checks too: `choose` gives them an entry for each row.
    #[inline(always)]
    pub unsafe fn run(&self, out: &mut [f64], start: Start, arena: Arena) {
        unsafe {
            match &self.kernel {
                Kernel::Run { source, weights } => {
                    let source = arena.read(source);
                    start.add_weighted(out, weights, |i| *source.get_unchecked(i));
                }
                Kernel::Broadcast { address, weights } => {
                    let value = arena.get(*address);
                    start.add_weighted(out, weights, |_| value);
                }
                Kernel::Gather { addresses, weights } => {
                    let addresses = addresses.as_slice();
                    start.add_weighted(out, weights, |i| arena.get(*addresses.get_unchecked(i)));
                }
                Kernel::Table { width, addresses, coefficients } => {
                    let (addresses, coefficients) = (addresses.as_slice(), coefficients.as_slice());
                    let term = |k: usize| coefficients.get_unchecked(k) * arena.get(*addresses.get_unchecked(k));
                    match width {
                        2 => start.add(out, |i| term(2 * i) + term(2 * i + 1)),
                        3 => start.add(out, |i| term(3 * i) + term(3 * i + 1) + term(3 * i + 2)),
                        _ => start.add(out, |i| (term(4 * i) + term(4 * i + 1)) + (term(4 * i + 2) + term(4 * i + 3))),
                    }
                }
                Kernel::Tall { columns, panels, padded } => {
                    start.write(out);
                    if *padded && columns.iter().any(|&at| !arena.get(at).is_finite()) {
                        tall(out, columns, panels, arena, product_unless_absent);
                    } else {
                        tall(out, columns, panels, arena, |coefficient, x| coefficient * x);
                    }
                }
                Kernel::Stretches { stretches, weights, padded } => {
                    start.write(out);
                    for (out, (source, first)) in out.iter_mut().zip(stretches) {
                        *out += stretch(arena.read(source), weights, *first, *padded);
                    }
                }
                Kernel::Rows { starts, addresses, weights } => {
                    start.write(out);
                    let value = |k: usize| arena.get(*addresses.get_unchecked(k));
                    for (out, row) in out.iter_mut().zip(starts.windows(2)) {
                        let row = row[0] as usize..row[1] as usize;
                        *out += match weights {
                            Weights::Same(_) if row.is_empty() => 0.0,
                            Weights::Same(weight) => weight * sum_over(row, value),
                            Weights::Each(weights) => sum_over(row, |k| weights.get_unchecked(k) * value(k)),
                        };
                    }
                }
                Kernel::Scatter { entries } => {
                    start.write(out);
                    for &(row, address, coefficient) in entries {
                        *out.get_unchecked_mut(row as usize) += coefficient * arena.get(address);
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn product_unless_absent(coefficient: f64, x: f64) -> f64 {
    if coefficient == 0.0 { 0.0 } else { coefficient * x }
}

#[inline(always)]
unsafe fn tall(
    out: &mut [f64],
    columns: &[u32],
    panels: &[[f64; PANEL]],
    arena: Arena,
    product: impl Fn(f64, f64) -> f64,
) {
    let sums = |panel: usize| {
        let mut sums = [0.0; PANEL];
        for (column, &address) in panels[panel * columns.len()..].iter().zip(columns) {
            let x = unsafe { arena.get(address) };
            for i in 0..PANEL {
                sums[i] += product(column[i], x);
            }
        }
        sums
    };
    let (whole, rest) = out.as_chunks_mut::<PANEL>();
    for (panel, out) in whole.iter_mut().enumerate() {
        let sums = sums(panel);
        *out = std::array::from_fn(|i| out[i] + sums[i]);
    }
    rest.iter_mut().zip(sums(whole.len())).for_each(|(out, sum)| *out += sum);
}

#[inline(always)]
fn stretch(source: &[f64], weights: &Weights, first: usize, padded: bool) -> f64 {
    match weights {
        Weights::Same(_) if source.is_empty() => 0.0,
        Weights::Same(weight) => weight * sum(source),
        Weights::Each(weights) => match dot(source, &weights[first..]) {
            total if padded && total.is_nan() => {
                weights[first..].iter().zip(source).map(|(&weight, &x)| product_unless_absent(weight, x)).sum()
            }
            total => total,
        },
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

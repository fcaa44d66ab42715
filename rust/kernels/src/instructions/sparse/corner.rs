//! The dense corner of a factor. Most of the arithmetic is subtracting v v' from it, for many vectors v.

use multiversion::multiversion;

use super::factor::usable;
use crate::vector::add_scaled;

/// Vectors that are subtracted together, so that the corner is read once for them all.
const DEPTH: usize = 32;
/// A TILE by TILE block of sums fits in four SIMD registers.
const TILE: usize = 4;

/// A lower triangle, packed by column.
pub struct Corner<'a> {
    pub entries: &'a mut [f64],
    pub size: usize,
}

impl Corner<'_> {
    #[inline(always)]
    fn diagonal(&self, j: usize) -> usize {
        j * (2 * self.size + 1 - j) / 2
    }

    /// Subtract v v', where v has these values in these rows, and the corner's rows are numbered from `first`.
    #[inline(always)]
    pub fn subtract_sparse(&mut self, rows: &[u32], first: usize, values: &[f64]) {
        for (k, (&column, &multiplier)) in rows.iter().zip(values).enumerate() {
            let diagonal = self.diagonal(column as usize - first);
            for (&row, &value) in rows[k..].iter().zip(&values[k..]) {
                self.entries[diagonal + (row - column) as usize] -= multiplier * value;
            }
        }
    }

    /// Blocked right-looking Cholesky (Golub and Van Loan 2013, section 4.2.9). Returns whether it succeeded.
    #[inline(always)]
    pub fn factor(&mut self, original: &[f64], panel: &mut Panel) -> bool {
        let (mut start, mut size) = (0, self.size);
        loop {
            let width = size.min(DEPTH);
            let block_length = width * (2 * size + 1 - width) / 2;
            let (mut block, entries) = self.entries[start..].split_at_mut(block_length);
            let mut rest = Corner { entries, size: size - width };
            for j in 0..width {
                let column;
                (column, block) = block.split_at_mut(size - j);
                let pivot = column[0];
                if !usable(pivot, original[start]) {
                    return false;
                }
                let (inverse, mut later) = (1.0 / pivot, &mut *block);
                for k in 1..width - j {
                    let target;
                    (target, later) = later.split_at_mut(size - j - k);
                    add_scaled(target, -column[k] * inverse, &column[k..]);
                }
                column.iter_mut().for_each(|entry| *entry *= pivot.sqrt() * inverse);
                start += column.len();
                if rest.size > 0 {
                    panel.add_dense(&column[width - j..], &mut rest);
                }
            }
            size = rest.size;
            if size == 0 {
                return true;
            }
        }
    }
}

/// Up to DEPTH vectors that wait to be subtracted. `tiles[t][k]` has rows TILE t .. TILE (t + 1) of vector k.
pub struct Panel<'a> {
    tiles: &'a mut [[[f64; TILE]; DEPTH]],
    filled: usize,
}

impl<'a> Panel<'a> {
    pub fn room(corner_size: usize) -> usize {
        corner_size.next_multiple_of(TILE) * DEPTH
    }

    pub fn new(room: &'a mut [f64]) -> Self {
        Self { tiles: room.as_chunks_mut().0.as_chunks_mut().0, filled: 0 }
    }

    #[inline(always)]
    pub fn add_dense(&mut self, values: &[f64], corner: &mut Corner) {
        let (whole, rest) = values.as_chunks::<TILE>();
        for (tile, values) in self.tiles.iter_mut().zip(whole) {
            tile[self.filled] = *values;
        }
        if !rest.is_empty() {
            self.tiles[whole.len()][self.filled] = std::array::from_fn(|i| rest.get(i).copied().unwrap_or(0.0));
        }
        self.added(corner);
    }

    #[inline(always)]
    pub fn add_sparse(&mut self, rows: &[u32], first: usize, values: &[f64], corner: &mut Corner) {
        self.tiles.iter_mut().for_each(|tile| tile[self.filled] = [0.0; TILE]);
        for (&row, &value) in rows.iter().zip(values) {
            let row = row as usize - first;
            self.tiles[row / TILE][self.filled][row % TILE] = value;
        }
        self.added(corner);
    }

    #[inline(always)]
    fn added(&mut self, corner: &mut Corner) {
        self.filled += 1;
        if self.filled == DEPTH {
            self.flush(corner);
        }
    }

    #[inline(always)]
    pub fn flush(&mut self, corner: &mut Corner) {
        if self.filled > 0 {
            subtract_panel(corner, self);
            self.filled = 0;
        }
    }
}

/// One tile of the sum of v v'. In a function of its own, the compiler sees that the sums belong in SIMD registers.
#[multiversion(targets("x86_64+avx2+fma"))]
fn products(columns: &[[f64; TILE]], rows: &[[f64; TILE]]) -> [[f64; TILE]; TILE] {
    let mut sums = [[0.0; TILE]; TILE];
    for (columns, rows) in columns.iter().zip(rows) {
        for c in 0..TILE {
            for r in 0..TILE {
                sums[c][r] += columns[c] * rows[r];
            }
        }
    }
    sums
}

fn subtract_panel(corner: &mut Corner, panel: &Panel) {
    let tiles = &panel.tiles[..corner.size.div_ceil(TILE)];
    for (across, columns) in tiles.iter().enumerate() {
        for (down, rows) in tiles.iter().enumerate().skip(across) {
            let sums = products(&columns[..panel.filled], rows);
            let top = down * TILE;
            for (column, sums) in (across * TILE..corner.size).zip(&sums) {
                let (first, base) = (top.max(column), corner.diagonal(column) - column);
                let entries = &mut corner.entries[base + first..base + corner.size.min(top + TILE)];
                match <&mut [f64; TILE]>::try_from(&mut *entries) {
                    Ok(whole) => *whole = std::array::from_fn(|r| whole[r] - sums[r]),
                    Err(_) => entries.iter_mut().zip(&sums[first - top..]).for_each(|(entry, sum)| *entry -= sum),
                }
            }
        }
    }
}

//! The numerical factorisation: first the head, then what it takes from the corner, then the corner.

use multiversion::multiversion;

use super::Pattern;
use super::corner::{Corner, Panel};
use crate::workspace::{Scratch, room};

/// A pivot that keeps less than this share of its diagonal entry is mostly rounding error.
const LEAST_PIVOT: f64 = 1e-13;

#[inline(always)]
pub fn usable(pivot: f64, diagonal: f64) -> bool {
    (pivot > LEAST_PIVOT * diagonal) & (pivot < f64::INFINITY)
}

#[multiversion(targets("x86_64+avx2+fma"))]
pub fn factor(pattern: &Pattern, out: &mut [f64], matrix: &[f64], scratch: &mut Scratch) {
    out.copy_from_slice(matrix);
    let (head, size) = (pattern.head, pattern.corner_size());
    let (inverse_pivots, panel) = room(&mut scratch.floats, head + Panel::room(size)).split_at_mut(head);
    let head_is_positive = eliminate_head(pattern, out, inverse_pivots, room(&mut scratch.indices, head + size));

    let corner_start = pattern.columns.get(head).map_or(0, |column| column.diagonal);
    let (entries, corner) = out.split_at_mut(corner_start);
    let (mut corner, mut panel) = (Corner { entries: corner, size }, Panel::new(panel));
    let panels_pay = head * size * size > 200;
    for (column, inverse_pivot) in pattern.columns.iter().zip(inverse_pivots) {
        let root = entries[column.diagonal].sqrt();
        entries[column.diagonal] = root;
        entries[column.below()].iter_mut().for_each(|entry| *entry *= root * *inverse_pivot);

        let (rows, border) = (&pattern.rows[column.border..column.end], &entries[column.border..column.end]);
        if panels_pay && border.len() == size {
            panel.add_dense(border, &mut corner);
        } else if panels_pay && 3 * border.len() >= size {
            panel.add_sparse(rows, head, border, &mut corner);
        } else {
            corner.subtract_sparse(rows, head, border);
        }
    }
    panel.flush(&mut corner);

    if !(head_is_positive && corner.factor(&matrix[corner_start..], &mut panel)) {
        out.fill(f64::NAN);
    }
}

/// Left-looking elimination of the head's columns. They are left unscaled, as in L D L', so that no square root holds
/// up the next column.
#[inline(always)]
fn eliminate_head(pattern: &Pattern, entries: &mut [f64], inverse_pivots: &mut [f64], positions: &mut [u32]) -> bool {
    let (rows, mut positive) = (pattern.rows.as_slice(), true);
    for (j, (column, left)) in pattern.columns.iter().zip(pattern.left_starts.windows(2)).enumerate() {
        let (left, diagonal) = (&pattern.left[left[0] as usize..left[1] as usize], entries[column.diagonal]);
        let mut pivot = diagonal;
        if !left.is_empty() {
            for position in column.below() {
                positions[rows[position] as usize] = position as u32;
            }
        }
        for &(k, position) in left {
            let (k, position) = (k as usize, position as usize);
            let multiplier = entries[position] * inverse_pivots[k];
            pivot -= multiplier * entries[position];
            for lower in position + 1..pattern.columns[k].end {
                entries[positions[rows[lower] as usize] as usize] -= multiplier * entries[lower];
            }
        }
        positive &= usable(pivot, diagonal);
        (entries[column.diagonal], inverse_pivots[j]) = (pivot, 1.0 / pivot);
    }
    positive
}

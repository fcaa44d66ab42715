//! The factorisation and the substitutions for a matrix in each lane. Every entry is then a whole vector, so the plain
//! column-by-column algorithms need no dense corner to use SIMD.

use multiversion::multiversion;

use super::Pattern;
use super::factor::usable;
use crate::vector::{LANES, Lanes, each_lane};

/// sum - a b
#[inline(always)]
fn less(sum: &Lanes, a: &Lanes, b: &Lanes) -> Lanes {
    each_lane(|i| sum[i] - a[i] * b[i])
}

/// Each column, once it is scaled, takes its outer product from the later ones.
#[multiversion(targets("x86_64+avx512f+avx512dq+avx512vl", "x86_64+avx2+fma"))]
pub fn factor(pattern: &Pattern, out: &mut [Lanes], matrix: &[Lanes]) {
    out.copy_from_slice(matrix);
    let (rows, mut failed) = (pattern.rows.as_slice(), [0.0; LANES]);
    for column in &pattern.columns {
        let (pivot, diagonal) = (out[column.diagonal], &matrix[column.diagonal]);
        failed = each_lane(|i| if usable(pivot[i], diagonal[i]) { failed[i] } else { f64::NAN });
        let root = each_lane(|i| pivot[i].sqrt());
        let scale = each_lane(|i| root[i] * (1.0 / pivot[i]));
        out[column.diagonal] = root;
        for entry in &mut out[column.below()] {
            *entry = each_lane(|i| entry[i] * scale[i]);
        }
        for position in column.below() {
            let (multiplier, mut target) = (out[position], pattern.columns[rows[position] as usize].diagonal);
            for lower in position..column.end {
                while rows[target] < rows[lower] {
                    target += 1;
                }
                out[target] = less(&out[target], &multiplier, &out[lower]);
            }
        }
    }
    if failed != [0.0; LANES] {
        out.iter_mut().for_each(|entry| *entry = each_lane(|i| entry[i] + failed[i]));
    }
}

#[multiversion(targets("x86_64+avx512f+avx512dq+avx512vl", "x86_64+avx2+fma"))]
pub fn solve(pattern: &Pattern, out: &mut [Lanes], factor: &[Lanes], vector: &[Lanes]) {
    out.copy_from_slice(vector);
    for (j, column) in pattern.columns.iter().enumerate() {
        let x = each_lane(|i| out[j][i] / factor[column.diagonal][i]);
        out[j] = x;
        for position in column.below() {
            let row = pattern.rows[position] as usize;
            out[row] = less(&out[row], &factor[position], &x);
        }
    }
}

#[multiversion(targets("x86_64+avx512f+avx512dq+avx512vl", "x86_64+avx2+fma"))]
pub fn solve_transposed(pattern: &Pattern, out: &mut [Lanes], factor: &[Lanes], vector: &[Lanes]) {
    for (j, column) in pattern.columns.iter().enumerate().rev() {
        let mut x = vector[j];
        for position in column.below() {
            x = less(&x, &factor[position], &out[pattern.rows[position] as usize]);
        }
        out[j] = each_lane(|i| x[i] / factor[column.diagonal][i]);
    }
}

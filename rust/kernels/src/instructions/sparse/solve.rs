//! What a factor L is used for.

use multiversion::multiversion;

use super::{Column, Pattern};
use crate::vector::{add_scaled, dot};

/// The first entry of a column's dense end: a border with no gaps, long enough for SIMD to pay.
#[inline(always)]
fn dense_from(pattern: &Pattern, column: &Column) -> usize {
    let length = column.end - column.border;
    let dense = length >= 4 && pattern.rows[column.border] as usize + length == pattern.columns.len();
    if dense { column.border } else { column.end }
}

/// Forward substitution. Multiplying by a reciprocal lets the slow division start before its numerator is known.
#[multiversion(targets("x86_64+avx2+fma"))]
pub fn solve(pattern: &Pattern, out: &mut [f64], factor: &[f64], vector: &[f64]) {
    out.copy_from_slice(vector);
    for (j, column) in pattern.columns.iter().enumerate() {
        let x = out[j] * (1.0 / factor[column.diagonal]);
        out[j] = x;
        let dense = dense_from(pattern, column);
        for position in column.diagonal + 1..dense {
            out[pattern.rows[position] as usize] -= x * factor[position];
        }
        add_scaled(&mut out[vector.len() - (column.end - dense)..], -x, &factor[dense..column.end]);
    }
}

/// Back substitution.
#[multiversion(targets("x86_64+avx2+fma"))]
pub fn solve_transposed(pattern: &Pattern, out: &mut [f64], factor: &[f64], vector: &[f64]) {
    for (j, column) in pattern.columns.iter().enumerate().rev() {
        let dense = dense_from(pattern, column);
        let mut x = vector[j] - dot(&factor[dense..column.end], &out[vector.len() - (column.end - dense)..]);
        for position in column.diagonal + 1..dense {
            x -= factor[position] * out[pattern.rows[position] as usize];
        }
        out[j] = x * (1.0 / factor[column.diagonal]);
    }
}

/// Z = inverse(L L') on the pattern, from the last column back (Takahashi, Fagan and Chin 1973).
///
/// With l the part of column j below its diagonal d, and the rows and columns of Z restricted to l's:
/// Z[., j] = -Z l / d and Z[j, j] = (1 / d - l' Z[., j]) / d.
#[multiversion(targets("x86_64+avx2+fma"))]
pub fn selected_inverse(pattern: &Pattern, out: &mut [f64], factor: &[f64]) {
    for column in pattern.columns.iter().rev() {
        let (rows, l) = (&pattern.rows[column.below()], &factor[column.below()]);
        let (this, later) = out[column.diagonal..].split_at_mut(1 + l.len());
        let product = &mut this[1..];
        product.fill(0.0);
        for (i, &k) in rows.iter().enumerate() {
            let other = pattern.columns[k as usize];
            let z = &later[other.diagonal - column.end..other.end - column.end];
            if z.len() == l.len() - i {
                product[i] += dot(z, &l[i..]);
                add_scaled(&mut product[i + 1..], l[i], &z[1..]);
                continue;
            }
            let (other_rows, mut at, mut sum) = (&pattern.rows[other.diagonal..other.end], 0, z[0] * l[i]);
            for lower in i + 1..l.len() {
                if k as usize >= pattern.head {
                    at = (rows[lower] - k) as usize;
                }
                while other_rows[at] < rows[lower] {
                    at += 1;
                }
                sum += z[at] * l[lower];
                product[lower] += z[at] * l[i];
            }
            product[i] += sum;
        }
        let inverse = 1.0 / factor[column.diagonal];
        product.iter_mut().for_each(|entry| *entry *= -inverse);
        this[0] = (inverse - dot(l, product)) * inverse;
    }
}

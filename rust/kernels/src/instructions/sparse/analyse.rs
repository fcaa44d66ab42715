//! Symbolic factorisation: an order of elimination that keeps the factor sparse, and the pattern that results.

use crate::validate::{Invalid, all_below, require};

pub struct Analysis {
    /// The original index of each pivot.
    pub permutation: Vec<u32>,
    pub starts: Vec<u32>,
    pub rows: Vec<u32>,
    /// The sum of the squared lengths of the columns.
    pub flops: f64,
}

/// Analyse the symmetric matrix with entries at (rows[k], columns[k]). None if it would take over `limit` flops.
pub fn analyse(size: usize, rows: &[u32], columns: &[u32], limit: f64) -> Result<Option<Analysis>, Invalid> {
    let fits =
        size < u32::MAX as usize && rows.len() == columns.len() && all_below(rows, size) && all_below(columns, size);
    require(fits, "rows and columns must be equally long, and inside the matrix")?;
    let mut neighbours: Vec<Vec<usize>> = (0..size).map(|i| vec![i]).collect();
    for (&row, &column) in rows.iter().zip(columns) {
        neighbours[row as usize].push(column as usize);
        neighbours[column as usize].push(row as usize);
    }
    for list in &mut neighbours {
        list.sort_unstable();
        list.dedup();
    }
    let (permutation, rank) = minimum_degree(&neighbours)?;
    let permuted = |i: usize| neighbours[permutation[i]].iter().map(|&j| rank[j]);

    // Counting comes first, so that a hopeless pattern is given up early and is never stored.
    let (mut lengths, mut flops) = (vec![0u32; size], 0.0);
    let affordable = each_entry(size, permuted, |_, column| {
        flops += 2.0 * f64::from(lengths[column]) + 1.0;
        lengths[column] += 1;
        flops <= limit
    });
    if !affordable || u32::try_from(lengths.iter().map(|&length| u64::from(length)).sum::<u64>()).is_err() {
        return Ok(None);
    }
    let mut starts = vec![0; size + 1];
    for j in 0..size {
        starts[j + 1] = starts[j] + lengths[j];
    }
    let (mut next, mut rows) = (starts.clone(), vec![0; starts[size] as usize]);
    each_entry(size, permuted, |row, column| {
        rows[next[column] as usize] = row as u32;
        next[column] += 1;
        true
    });
    Ok(Some(Analysis { permutation: permutation.into_iter().map(|i| i as u32).collect(), starts, rows, flops }))
}

/// Approximate minimum degree (Amestoy, Davis and Duff 1996): the permutation and its inverse.
fn minimum_degree(neighbours: &[Vec<usize>]) -> Result<(Vec<usize>, Vec<usize>), Invalid> {
    let mut starts = vec![0];
    for list in neighbours {
        starts.push(starts[starts.len() - 1] + list.len());
    }
    match amd::order(neighbours.len(), &starts, &neighbours.concat(), &amd::Control::default()) {
        Ok((permutation, inverse, _)) => Ok((permutation, inverse)),
        Err(status) => Err(Invalid(format!("the ordering failed: {status:?}"))),
    }
}

/// Call `visit(row, column)` for the factor's entries, row by row, for as long as it returns true.
///
/// Row i of the factor is all that is reached by climbing the elimination tree from the entries in row i of the
/// matrix (Davis 2006, section 4.1). The tree grows along the way.
fn each_entry<Row: Iterator<Item = usize>>(
    size: usize,
    row: impl Fn(usize) -> Row,
    mut visit: impl FnMut(usize, usize) -> bool,
) -> bool {
    let (mut parents, mut last_row) = (vec![None; size], vec![usize::MAX; size]);
    for i in 0..size {
        for mut j in row(i).filter(|&j| j <= i) {
            while last_row[j] != i {
                last_row[j] = i;
                if !visit(i, j) {
                    return false;
                }
                if j < i {
                    j = *parents[j].get_or_insert(i);
                }
            }
        }
    }
    true
}

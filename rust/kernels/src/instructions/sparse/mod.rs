//! Sparse Cholesky factors (Davis 2006, chapter 4), stored by column with the diagonal first.
//!
//! The precision matrix of a hierarchical model, well ordered, has many short columns for the groups and then a dense
//! corner for whatever they share. So a pattern is split into a sparse *head* and a dense *corner*, either of which
//! may be empty. The entries of a head column in the corner's rows are its *border*.

mod analyse;
mod compose;
mod corner;
mod factor;
pub mod lanes;
mod solve;

use std::ops::Range;

pub use self::analyse::{Analysis, analyse};
pub use self::compose::compose;
use crate::costs;
use crate::program::SparseFunction;
use crate::validate::{Invalid, all_below, require};
use crate::workspace::Scratch;

/// Where a column's entries are stored.
#[derive(Clone, Copy)]
struct Column {
    diagonal: usize,
    /// The first entry below the diagonal that is in a row of the corner.
    border: usize,
    end: usize,
}

impl Column {
    fn below(self) -> Range<usize> {
        self.diagonal + 1..self.end
    }
}

pub struct Pattern {
    rows: Vec<u32>,
    columns: Vec<Column>,
    /// The number of columns before the corner.
    head: usize,
    /// For each row j of the head, (k, position) for its entries L[j, k] with k < j; and where each row starts.
    left: Vec<(u32, u32)>,
    left_starts: Vec<u32>,
}

impl Pattern {
    pub fn new(starts: &[u32], rows: &[u32]) -> Result<Self, Invalid> {
        check(starts, rows)?;
        let size = starts.len() - 1;
        let head = size - corner_size(starts, rows);
        let column = |pair: &[u32]| {
            let (diagonal, end) = (pair[0] as usize, pair[1] as usize);
            let border = diagonal + 1 + rows[diagonal + 1..end].partition_point(|&row| (row as usize) < head);
            Column { diagonal, border, end }
        };
        let columns: Vec<Column> = starts.windows(2).map(column).collect();

        let mut left = Vec::new();
        for (k, column) in columns.iter().enumerate() {
            left.extend((column.diagonal + 1..column.border).map(|position| (k as u32, position as u32)));
        }
        left.sort_by_key(|&(_, position)| rows[position as usize]);
        let row_start = |j: u32| left.partition_point(|&(_, position)| rows[position as usize] < j) as u32;
        let left_starts = (0..=head as u32).map(row_start).collect();
        Ok(Self { rows: rows.to_vec(), columns, head, left, left_starts })
    }

    pub fn is(&self, starts: &[u32], rows: &[u32]) -> bool {
        self.rows == rows
            && starts.iter().map(|&start| start as usize).eq(self
                .columns
                .iter()
                .map(|c| c.diagonal)
                .chain([rows.len()]))
    }

    fn corner_size(&self) -> usize {
        self.columns.len() - self.head
    }

    pub fn work(&self, function: SparseFunction) -> f64 {
        let column_work = |column: &Column| {
            let (entries, border) = (column.below().len() as f64, (column.end - column.border) as f64);
            let dense = 3.0 * border >= self.corner_size() as f64;
            costs::sparse_column(function, entries, dense.then_some(border))
        };
        costs::START_SPARSE + self.columns.iter().map(column_work).sum::<f64>()
    }

    /// The work of the function's form in `lanes`.
    pub fn lane_work(&self, function: SparseFunction) -> f64 {
        let length = |position: usize| self.columns[self.rows[position] as usize].below().len();
        let passed = |column: &Column| column.below().map(length).sum();
        self.columns.iter().map(|column| costs::lane_column(function, column.below().len(), passed(column))).sum()
    }

    pub fn run(
        &self,
        function: SparseFunction,
        out: &mut [f64],
        matrix: &[f64],
        vector: &[f64],
        scratch: &mut Scratch,
    ) {
        match function {
            SparseFunction::Factor => factor::factor(self, out, matrix, scratch),
            SparseFunction::Solve => solve::solve(self, out, matrix, vector),
            SparseFunction::SolveTransposed => solve::solve_transposed(self, out, matrix, vector),
            SparseFunction::SelectedInverse => solve::selected_inverse(self, out, matrix),
        }
    }
}

/// The last columns that are full. The last group's few are full too, but would leave a gap in every other group's
/// border, so the corner stops short of them.
fn corner_size(starts: &[u32], rows: &[u32]) -> usize {
    let size = starts.len() - 1;
    let full = (0..size).rev().take_while(|&j| (starts[j + 1] - starts[j]) as usize == size - j).count();
    let dense_end = |pair: &[u32]| {
        let last_first = rows[pair[0] as usize..pair[1] as usize].iter().rev();
        last_first.zip((0..size as u32).rev()).take_while(|&(&row, expected)| row == expected).count()
    };
    let mut ends: Vec<usize> = starts.windows(2).take(size - full).map(dense_end).collect();
    ends.sort_unstable();
    ends.get(ends.len() / 2)
        .copied()
        .filter(|&median| (1..full).contains(&median) && full <= median + 8)
        .unwrap_or(full)
}

/// A factor's pattern has room for its own fill: the rest of a column's rows are also rows of the first one's column.
fn check(starts: &[u32], rows: &[u32]) -> Result<(), Invalid> {
    let size = starts.len() - 1;
    let tiled = starts[0] == 0 && starts.is_sorted_by(|a, b| a < b) && starts[size] as usize == rows.len();
    require(tiled && all_below(rows, size), "the starts and rows of Sparse do not fit together")?;
    let column = |j: usize| &rows[starts[j] as usize..starts[j + 1] as usize];
    for j in 0..size {
        let ordered = column(j)[0] as usize == j && column(j).is_sorted_by(|a, b| a < b);
        require(ordered, "a column of Sparse must start at its diagonal and ascend")?;
        if let [_, parent, rest @ ..] = column(j) {
            let filled = rest.iter().all(|row| column(*parent as usize).binary_search(row).is_ok());
            require(filled, "the pattern of Sparse has no room for its fill")?;
        }
    }
    Ok(())
}

//! How long each operation takes, in rough nanoseconds on a recent x86-64 core. These estimates are called *work*.
//!
//! Work chooses between loops for an instruction, sets the budgets of warm-up, and decides which plan is the fastest.
//! It is counted and never timed, so that those choices are the same on every run. Changing a number here can
//! therefore change a seed's draws, though not their distribution.
//!
//! The work of a primitive on a single number stands beside its formula, in the table of `expr::primitives`.

use crate::expr::primitives::Primitive;
use crate::expr::variates::Variate;
use crate::instructions::matrices::is_large;
use crate::program::{MatrixFunction, SegmentFunction, SparseFunction};
use crate::vector::LANES;

// Instructions.

pub const SWEEP: f64 = 5.0;
/// What a kept sweep also pays for warm-up, recording and diagnostics, with its share of planning and the search.
pub const KEPT_SWEEP: f64 = 300.0;
pub const START_CODE: f64 = 2.0;
/// Starting an array kernel. Below about this much, scalar operations are quicker.
const START_ARRAY: f64 = 7.0;
pub const START_SPARSE: f64 = 10.0;
/// Each piece of a Scan waits for the one before.
pub const SCAN_PIECE: f64 = 2.0;
pub const STORE_ONE: f64 = 1.5;

/// One draw; for Polya-gamma, each of the terms that it sums.
pub fn draw(variate: Variate) -> f64 {
    use Variate::*;
    match variate {
        Uniform => 1.3,
        Normal => 3.0,
        Gamma | PolyaGamma => 14.0,
        LogGamma | Beta | TruncatedNormal | TruncatedGamma => 30.0,
        Poisson | TruncatedBeta => 40.0,
        Binomial => 80.0,
    }
}

pub fn draws(variate: Variate, size: usize) -> f64 {
    5.0 + draw(variate) * size as f64
}

/// One element of a long array, for exactly those functions of which `simd::map` has a fast form.
pub fn simd_element(function: Primitive) -> Option<f64> {
    use Primitive::*;
    match function {
        Exp | Expm1 => Some(1.4),
        Log | Log1p | Ilogit | Tanh => Some(2.1),
        Softplus => Some(3.9),
        Lgamma => Some(4.6),
        _ => None,
    }
}

pub fn map(function: Primitive, size: usize) -> f64 {
    use Primitive::*;
    let element = match function {
        Mul | Square | Abs | Floor | Min | Max | Eq | Lt | Le | Barrier => 0.2,
        Div | Position => 0.4,
        Sqrt | Ifelse => 0.7,
        Xlogy => 2.4,
        _ => simd_element(function).unwrap_or(function.work()),
    };
    START_ARRAY + element * size as f64
}

pub fn take(size: usize) -> f64 {
    START_ARRAY + 0.9 * size as f64
}

pub fn put(size: usize, count: usize) -> f64 {
    START_ARRAY + 0.1 * size as f64 + 1.5 * count as f64
}

pub fn store_run(size: u32) -> f64 {
    START_ARRAY + 0.3 * f64::from(size)
}

pub fn store_scattered(size: u32) -> f64 {
    2.0 + 0.7 * f64::from(size)
}

pub fn segments(function: SegmentFunction, count: usize, elements: u32) -> f64 {
    let (per_segment, per_element) = match function {
        SegmentFunction::Max | SegmentFunction::Min | SegmentFunction::Prod => (1.5, 0.7),
        SegmentFunction::Logsumexp | SegmentFunction::Categorical => (2.0, 2.6),
        SegmentFunction::Sort | SegmentFunction::Order => (5.0, 6.0),
    };
    10.0 + per_segment * count as f64 + per_element * f64::from(elements)
}

pub fn short_logsumexp(count: usize, width: usize) -> f64 {
    START_ARRAY + (count * width) as f64 * if count < LANES { 4.0 } else { 1.7 }
}

pub fn matrices(function: MatrixFunction, count: usize) -> f64 {
    let triangle = |n: usize| 3.0 * n as f64 + 0.8 * (n * n) as f64 + 0.03 * (n * n * n) as f64;
    let each = match function {
        MatrixFunction::Cholesky(n) | MatrixFunction::InvertLower(n) => triangle(n),
        MatrixFunction::Inverse(n) => 3.0 * triangle(n),
        MatrixFunction::Matmul(n, m, p) if is_large([n, m, p]) => (m * (n + p)) as f64 + 0.07 * (n * m * p) as f64,
        MatrixFunction::Matmul(n, m, p) => 2.0 + (n * m) as f64 * (0.6 + 0.12 * p as f64),
    };
    START_ARRAY + each * count as f64
}

/// One column of a sparse factor, given its entries below the diagonal, and those in its border if that is dense.
pub fn sparse_column(function: SparseFunction, entries: f64, dense_border: Option<f64>) -> f64 {
    let all_pairs = 0.5 * entries * entries;
    let dense_pairs = dense_border.map_or(0.0, |border| 0.5 * border * border);
    match function {
        SparseFunction::Factor => 10.0 + 1.5 * entries + 1.5 * (all_pairs - dense_pairs) + 0.15 * dense_pairs,
        SparseFunction::SelectedInverse => 8.0 + 5.5 * entries + 2.0 * (all_pairs - dense_pairs) + 0.33 * dense_pairs,
        _ => 3.5 + 0.2 * entries.min(8.0) + if dense_border.is_some() { 0.15 } else { 0.6 } * entries,
    }
}

// The ways to run a Linear.

pub const START_PASS: f64 = 3.0;
pub const CONTIGUOUS_ROW: f64 = 0.18;
pub const GATHERED_ROW: f64 = 0.5;
pub const TABLE_ENTRY: f64 = 0.45;

pub fn start_linear(rows: usize) -> f64 {
    3.0 + 0.05 * rows as f64
}

/// A Linear as one scalar operation for each row.
pub fn scalar_rows(entries: usize, rows: usize) -> f64 {
    rows as f64 + 0.6 * entries as f64
}

pub fn tall_matrix(rows: f64, panels: usize) -> f64 {
    8.0 + 0.15 * rows + 0.9 * panels as f64
}

pub fn dot_product(length: usize) -> f64 {
    5.0 + 0.14 * length as f64
}

pub fn sparse_rows(rows: f64, entries: usize) -> f64 {
    1.5 * rows + 0.4 * entries as f64
}

pub fn scatter(entries: usize) -> f64 {
    3.0 + 0.9 * entries as f64
}

// Code in lanes. The work is that of all the lanes together.

/// Copying an arena into lanes, most of which is the system's work to find the memory.
pub fn lane_arena(size: usize) -> f64 {
    200.0 + 30.0 * size as f64
}

/// Lanes take more of the caches, so they must promise a clear gain.
pub fn lanes_pay(in_lanes: f64, one_by_one: f64) -> bool {
    in_lanes < 0.7 * one_by_one
}

pub const LANE_DIVISION: f64 = 8.0;

pub fn lane_rows(entries: usize, rows: usize) -> f64 {
    1.5 * rows as f64 + 1.2 * entries as f64
}

pub fn lane_logsumexp(elements: usize) -> f64 {
    30.0 + 16.0 * elements as f64
}

/// One column of a sparse factor, given its entries below the diagonal, and those of the columns that it updates.
pub fn lane_column(function: SparseFunction, entries: usize, updated: usize) -> f64 {
    match function {
        SparseFunction::Factor => 20.0 + (entries * (entries + 5)) as f64 + 0.4 * updated as f64,
        _ => 8.0 + 2.0 * entries as f64,
    }
}

/// Copying so many numbers out of one lane, each from a cache line of its own.
pub fn from_lane(numbers: usize) -> f64 {
    0.6 * numbers as f64
}

/// A kernel of this work that takes one lane at a time, and reads and writes so many numbers.
pub fn lane_by_lane(work: f64, numbers: usize) -> f64 {
    LANES as f64 * (work + 0.5 * numbers as f64)
}

// The moves' own arithmetic, apart from the density and its gradient.

/// The work for each block of a target, and the further work for each of the block's coordinates.
pub struct BlockCost(pub f64, pub f64);

pub const SLICE_EVALUATION: BlockCost = BlockCost(22.0, 0.5);
pub const ELLIPTICAL_STEP: BlockCost = BlockCost(20.0, 1.0);
pub const ELLIPTICAL_TRANSITION: BlockCost = BlockCost(30.0, 4.0);
pub const FINITE_DIFFERENCE: BlockCost = BlockCost(40.0, 3.0);

/// Ending any transition, which saves or restores so many carried numbers.
pub fn finish_move(numbers: usize) -> f64 {
    8.0 + 0.4 * numbers as f64
}

pub fn metropolis_coordinate(adapting: bool) -> BlockCost {
    BlockCost(if adapting { 80.0 } else { 30.0 }, 0.2)
}

pub fn metropolis_joint(adapting: bool, dimension: f64) -> BlockCost {
    if adapting { BlockCost(80.0, 5.0 + 1.5 * dimension) } else { BlockCost(30.0, 5.0 + 0.15 * dimension) }
}

pub fn newton_step(dimension: f64) -> BlockCost {
    BlockCost(1200.0, 35.0 * dimension * dimension.sqrt().max(dimension / 2.0))
}

/// One proposal for each of the blocks.
pub fn independence_proposals(blocks: usize, dimension: usize) -> f64 {
    let dimension = dimension as f64;
    blocks as f64 * (25.0 + dimension * (8.0 + 0.3 * dimension))
}

pub fn invert_proposal(dimension: f64) -> BlockCost {
    BlockCost(50.0, 28.0 + 0.5 * dimension)
}

pub fn refit_proposal(dimension: f64) -> BlockCost {
    BlockCost(400.0, 200.0 + 15.0 * dimension)
}

pub fn start_trajectory(leapfrog_step: f64) -> BlockCost {
    BlockCost(40.0 + 2.0 * leapfrog_step, 4.0)
}

pub fn nuts_tree(steps: f64) -> BlockCost {
    BlockCost(40.0 * steps, steps)
}

/// A leapfrog step, with a metric that corrects so many directions.
pub fn leapfrog_step(dimension: usize, directions: usize) -> f64 {
    45.0 + 1.2 * dimension as f64 + directions as f64 * leapfrog_direction(dimension)
}

pub fn leapfrog_direction(dimension: usize) -> f64 {
    4.0 + 0.25 * dimension as f64
}

/// Fitting the metric's scale for each coordinate.
pub fn metric_scales(dimension: usize, samples: usize) -> f64 {
    8.0 * (dimension * samples) as f64
}

/// Finding the metric's directions from `used` of the samples, and measuring their widths on all.
pub fn metric_directions(dimension: usize, used: usize, samples: usize) -> f64 {
    let (rank, dimension) = (dimension.min(2 * used) as f64, dimension as f64);
    let basis = if rank < dimension { 1.5 * dimension * rank * rank } else { 0.0 };
    basis + rank * (3.0 * rank * rank + 100.0 * rank + 0.4 * dimension * samples as f64)
}

//! A program as it arrives. `fullcond/compiler/program.py` has the same types and says what each one means.

use std::sync::Arc;

pub use crate::expr::primitives::Primitive;
pub use crate::expr::variates::Variate;
use crate::validate::Invalid;

/// An array in the arena that is walked along (stride 1), or one number that is repeated (stride 0).
#[derive(Clone, Copy, Debug)]
pub struct Operand {
    pub address: usize,
    pub stride: usize,
}

/// Entries of a sparse matrix whose columns are addresses, sorted by row and then by address.
#[derive(Clone, Debug, Default)]
pub struct Block {
    pub rows: Vec<u32>,
    pub addresses: Vec<u32>,
    pub coefficients: Vec<f64>,
}

#[derive(Clone, Debug)]
pub enum Instruction {
    Map { function: MapFunction, out: usize, size: usize, operands: Vec<Operand> },
    Linear { out: usize, offset: Vec<f64>, blocks: Arc<[Block]> },
    Take { out: usize, size: usize, table: usize, table_size: usize, index: usize },
    Put { out: usize, size: usize, values: usize, count: usize, index: usize },
    Segments { function: SegmentFunction, out: usize, source: usize, starts: Vec<u32> },
    Matrices { function: MatrixFunction, out: usize, count: usize, operands: Vec<usize> },
    Sparse { function: SparseFunction, out: usize, starts: Vec<u32>, rows: Vec<u32>, operands: Vec<usize> },
    Scan { out: usize, size: usize, body: Vec<Instruction>, result: usize },
    Store { source: usize, addresses: Vec<u32>, tally: usize },
}

#[derive(Clone, Debug)]
pub struct Target {
    pub position: usize,
    pub count: usize,
    pub dimension: usize,
    pub density: Vec<Instruction>,
    pub log_density: usize,
    pub gradient: Vec<Instruction>,
    pub slope: usize,
    pub value_only: usize,
    pub discrete: bool,
    pub span: f64,
    pub cached: bool,
    pub carried: Vec<(usize, usize)>,
}

#[derive(Clone, Debug)]
pub enum Step {
    Code(Vec<Instruction>),
    Move { method: Method, target: Target, tally: usize },
}

#[derive(Clone, Debug)]
pub struct Program {
    pub arena: Vec<f64>,
    pub state_size: usize,
    pub prologue: Vec<Instruction>,
    pub learning: Vec<Instruction>,
    pub sweep: Vec<Step>,
    pub record: Vec<Instruction>,
    pub outputs: Vec<u32>,
    pub tallies: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MapFunction {
    Primitive(Primitive),
    Variate(Variate),
}

impl MapFunction {
    pub fn named(name: &str) -> Result<Self, Invalid> {
        let primitive = Primitive::named(name).map(Self::Primitive);
        primitive.or(Variate::named(name).map(Self::Variate)).ok_or_else(|| unknown("Map", name))
    }

    pub fn arity(self) -> usize {
        match self {
            Self::Primitive(primitive) => primitive.arity(),
            Self::Variate(variate) => variate.arity(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SegmentFunction {
    Max,
    Min,
    Prod,
    Logsumexp,
    Categorical,
    Sort,
    Order,
}

impl SegmentFunction {
    pub fn named(name: &str) -> Result<Self, Invalid> {
        Ok(match name {
            "max" => Self::Max,
            "min" => Self::Min,
            "prod" => Self::Prod,
            "logsumexp" => Self::Logsumexp,
            "categorical" => Self::Categorical,
            "sort" => Self::Sort,
            "order" => Self::Order,
            _ => return Err(unknown("Segments", name)),
        })
    }

    /// Whether there is a result for each element, rather than for each segment.
    pub fn keeps_size(self) -> bool {
        matches!(self, Self::Sort | Self::Order)
    }
}

/// A function of matrices, with their shape.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MatrixFunction {
    Cholesky(usize),
    Inverse(usize),
    InvertLower(usize),
    Matmul(usize, usize, usize),
}

impl MatrixFunction {
    pub fn named(name: &str, shape: &[usize]) -> Result<Self, Invalid> {
        Ok(match (name, shape) {
            ("cholesky", &[n]) => Self::Cholesky(n),
            ("inverse", &[n]) => Self::Inverse(n),
            ("invert_lower", &[n]) => Self::InvertLower(n),
            ("matmul", &[n, m, p]) => Self::Matmul(n, m, p),
            _ => return Err(Invalid(format!("Matrices has no function {name:?} of shape {shape:?}"))),
        })
    }

    /// The numbers in one result, and in one matrix of the first and the second operand (0 if there is none).
    pub fn sizes(self) -> [usize; 3] {
        match self {
            Self::Cholesky(n) | Self::Inverse(n) | Self::InvertLower(n) => {
                [n.saturating_mul(n), n.saturating_mul(n), 0]
            }
            Self::Matmul(n, m, p) => [n.saturating_mul(p), n.saturating_mul(m), m.saturating_mul(p)],
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SparseFunction {
    Factor,
    Solve,
    SolveTransposed,
    SelectedInverse,
}

impl SparseFunction {
    pub fn named(name: &str) -> Result<Self, Invalid> {
        Ok(match name {
            "factor" => Self::Factor,
            "solve" => Self::Solve,
            "solve_transposed" => Self::SolveTransposed,
            "selected_inverse" => Self::SelectedInverse,
            _ => return Err(unknown("Sparse", name)),
        })
    }

    /// Whether it takes a vector after the factor, and gives a vector rather than a matrix.
    pub fn solves(self) -> bool {
        matches!(self, Self::Solve | Self::SolveTransposed)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    Metropolis,
    Slice,
    Independence,
    IndependenceAndSlice,
    Elliptical,
    Hamiltonian,
    Nuts,
}

impl Method {
    pub fn named(name: &str) -> Result<Self, Invalid> {
        Ok(match name {
            "metropolis" => Self::Metropolis,
            "slice" => Self::Slice,
            "independence" => Self::Independence,
            "independence_and_slice" => Self::IndependenceAndSlice,
            "elliptical" => Self::Elliptical,
            "hamiltonian" => Self::Hamiltonian,
            "nuts" => Self::Nuts,
            _ => return Err(Invalid(format!("Move has no method {name:?}"))),
        })
    }
}

fn unknown(instruction: &str, name: &str) -> Invalid {
    Invalid(format!("{instruction} has no function {name:?}"))
}

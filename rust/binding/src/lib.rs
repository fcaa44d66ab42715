//! The Python module `fullcond._kernels`. It only converts arguments; `fullcond.compiler.rust_engine` is its public face.

mod read;

use std::fmt::{Display, Write};
use std::sync::Arc;

use fullcond_kernels as kernels;
use numpy::{
    AllowTypeChange, PyArray1, PyArray2, PyArrayLike1, PyArrayLike2, PyArrayMethods, PyReadonlyArray1,
    PyReadonlyArray2, PyReadonlyArray3, PyUntypedArrayMethods,
};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

/// Releasing the interpreter and getting it back can take milliseconds when other threads want it, so calls on fewer
/// numbers than this keep it.
const QUICK_CALL: usize = 10_000;

type Integers<'py> = Bound<'py, PyArray1<i64>>;
/// The fields of a `Tally`, in order.
type TallyFields = (u64, f64, u64, u64, u64, Vec<u64>);

fn value_error(problem: impl Display) -> PyErr {
    PyValueError::new_err(problem.to_string())
}

#[pyclass(frozen, module = "fullcond._kernels")]
struct Machine {
    machine: Arc<kernels::Machine>,
    arena_size: usize,
}

#[pymethods]
impl Machine {
    #[new]
    fn new(program: &Bound<PyAny>) -> PyResult<Self> {
        let program = read::program(program)?;
        let arena_size = program.arena.len();
        Ok(Self { machine: Arc::new(kernels::Machine::new(program).map_err(value_error)?), arena_size })
    }

    fn evaluate<'py>(
        &self,
        py: Python<'py>,
        states: PyArrayLike2<f64, AllowTypeChange>,
        seed: u64,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let batch = states.shape()[0];
        let states: Vec<f64> = states.as_array().iter().copied().collect();
        let run = || self.machine.evaluate(&states, batch, seed);
        let outputs = if batch * self.arena_size < QUICK_CALL { run() } else { py.detach(run) };
        PyArray1::from_vec(py, outputs.map_err(value_error)?).reshape([batch, self.machine.output_size()])
    }

    fn chain(&self, state: PyArrayLike1<f64, AllowTypeChange>, seed: u64, stream: u64, warmup: u64) -> PyResult<Chain> {
        let state = state.as_array().to_vec();
        kernels::Chain::new(self.machine.clone(), &state, seed, stream, warmup).map(Chain).map_err(value_error)
    }

    fn restore(&self, snapshot: &[u8]) -> PyResult<Chain> {
        kernels::Chain::restore(self.machine.clone(), snapshot).map(Chain).map_err(value_error)
    }
}

#[pyclass(module = "fullcond._kernels")]
struct Chain(kernels::Chain);

#[pymethods]
impl Chain {
    fn sweeps(&self) -> u64 {
        self.0.sweeps()
    }

    fn state<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        PyArray1::from_slice(py, self.0.state())
    }

    fn tallies(&self) -> Vec<TallyFields> {
        let fields = |t: &kernels::Tally| {
            (t.proposals, t.accepted, t.failures, t.evaluations, t.divergences, t.divergent_sweeps.clone())
        };
        self.0.tallies().iter().map(fields).collect()
    }

    fn work(&self) -> f64 {
        self.0.work()
    }

    fn snapshot<'py>(&self, py: Python<'py>) -> Bound<'py, PyBytes> {
        PyBytes::new(py, &self.0.snapshot())
    }
}

#[pyfunction]
fn advance(
    py: Python,
    chains: Vec<Bound<Chain>>,
    draws: Vec<Bound<PyArray2<f64>>>,
    filled: Vec<usize>,
    thin: u64,
    cores: usize,
    seconds: f64,
) -> PyResult<Vec<usize>> {
    if chains.len() != draws.len() || chains.len() != filled.len() || !draws.iter().all(|array| array.is_c_contiguous())
    {
        return Err(value_error("advance needs a C-contiguous array and a count for each chain"));
    }
    let mut chains = chains.iter().map(Bound::try_borrow_mut).collect::<Result<Vec<_>, _>>().map_err(value_error)?;
    // An empty array is not borrowed, so that one can stand in for all in a call that only warms up.
    let borrowed = draws.iter().map(|array| (!array.is_empty()).then(|| array.try_readwrite()).transpose());
    let mut borrowed = borrowed.collect::<Result<Vec<_>, _>>().map_err(value_error)?;
    let mut jobs = Vec::new();
    for (c, (chain, array)) in chains.iter_mut().zip(&mut borrowed).enumerate() {
        let numbers = array.as_mut().map(|array| array.as_slice_mut()).transpose().map_err(value_error)?;
        jobs.push(kernels::Job {
            chain: &mut chain.0,
            draws: numbers.unwrap_or_default(),
            rows: draws[c].shape()[0],
            filled: filled[c],
        });
    }
    py.detach(|| kernels::advance(&mut jobs, thin, cores, seconds)).map_err(value_error)?;
    Ok(jobs.iter().map(|job| job.filled).collect())
}

#[pyfunction]
fn analyse<'py>(
    size: usize,
    rows: &Bound<'py, PyAny>,
    columns: &Bound<'py, PyAny>,
    limit: f64,
) -> PyResult<Option<(Integers<'py>, Integers<'py>, Integers<'py>, f64)>> {
    let array = |indices: &[u32]| widened(rows.py(), indices);
    let analysis =
        kernels::analyse(size, &read::indices(rows)?, &read::indices(columns)?, limit).map_err(value_error)?;
    Ok(analysis.map(|found| (array(&found.permutation), array(&found.starts), array(&found.rows), found.flops)))
}

#[pyfunction]
fn compose<'py>(
    left: [Bound<'py, PyAny>; 2],
    right: [Bound<'py, PyAny>; 2],
) -> PyResult<(Integers<'py>, Integers<'py>)> {
    let side =
        |[firsts, seconds]: &[Bound<'py, PyAny>; 2]| PyResult::Ok([read::indices(firsts)?, read::indices(seconds)?]);
    let ([i, k], [l, j]) = (side(&left)?, side(&right)?);
    if i.len() != k.len() || l.len() != j.len() {
        return Err(value_error("compose needs two columns of one length on each side"));
    }
    let (firsts, seconds) = kernels::compose([&i, &k], [&l, &j]);
    Ok((widened(left[0].py(), &firsts), widened(left[0].py(), &seconds)))
}

fn widened<'py>(py: Python<'py>, indices: &[u32]) -> Integers<'py> {
    PyArray1::from_iter(py, indices.iter().map(|&index| i64::from(index)))
}

#[pyfunction]
fn diagnose<'py>(py: Python<'py>, values: PyReadonlyArray3<f64>) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let ((nodes, chains, draws), numbers) = (values.as_array().dim(), values.as_slice()?);
    if !values.is_c_contiguous() {
        return Err(value_error("diagnose needs a C-contiguous array"));
    }
    let run = || kernels::diagnose(numbers, chains, draws);
    let rows = if numbers.len() < QUICK_CALL { run() } else { py.detach(run) };
    PyArray1::from_vec(py, rows.map_err(value_error)?.into_flattened()).reshape([nodes, 4])
}

#[pyfunction]
fn distinct<'py>(py: Python<'py>, columns: Vec<PyReadonlyArray1<i64>>) -> PyResult<(Integers<'py>, Integers<'py>)> {
    let columns = columns.iter().map(|column| column.as_slice()).collect::<Result<Vec<_>, _>>()?;
    if columns.windows(2).any(|pair| pair[0].len() != pair[1].len()) {
        return Err(value_error("distinct needs columns of one length"));
    }
    let (first, numbers) = kernels::distinct(&columns);
    Ok((PyArray1::from_vec(py, first), PyArray1::from_vec(py, numbers)))
}

#[pyfunction]
fn primitive<'py>(py: Python<'py>, name: &str, rows: PyReadonlyArray2<f64>) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let function = kernels::program::Primitive::named(name).filter(|function| function.arity() == rows.shape()[1]);
    let function = function.ok_or_else(|| value_error("primitive needs a name, and a column for each argument"))?;
    let rows = rows.as_array();
    let arguments = rows.outer_iter().map(|row| std::array::from_fn(|k| row.get(k).copied().unwrap_or(0.0)));
    Ok(PyArray1::from_iter(py, arguments.map(|arguments| function.apply(arguments))))
}

/// Each row as text, with commas between its numbers. A number has the fewest digits that give it back exactly.
#[pyfunction]
fn lines(values: PyArrayLike2<f64, AllowTypeChange>) -> Vec<String> {
    let mut lines = Vec::new();
    for row in values.as_array().rows() {
        let mut line = String::new();
        for number in row {
            write!(line, "{number:?},").expect("writing to a string cannot fail");
        }
        line.pop();
        lines.push(line);
    }
    lines
}

#[pymodule]
mod _kernels {
    #[pymodule_export]
    use super::{Chain, Machine, advance, analyse, compose, diagnose, distinct, lines, primitive};
}

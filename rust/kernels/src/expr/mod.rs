//! Functions of single numbers, and random variates. `fullcond/expr` has the same ones in numpy.

pub mod polya_gamma;
pub mod primitives;
pub mod simd;
pub mod special;
pub mod truncated;
pub mod variates;
pub mod ziggurat;

//! What each instruction does to whole arrays. `code` chooses between these kernels and scalar operations.

pub mod indexing;
pub mod linear;
pub mod map;
pub mod matrices;
pub mod scan;
pub mod segments;
pub mod sparse;

"""Plans become array programs, which the numpy engine or the Rust kernels run."""

"""A Gibbs sampler that shows its work."""

"""Showing the work: derivations, a checker for coursework, and a sampler that can be stepped through."""

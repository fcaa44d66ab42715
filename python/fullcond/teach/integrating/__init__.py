"""Conditionals of blocks, conditionals with nodes integrated out, and the closed forms of conjugate models."""

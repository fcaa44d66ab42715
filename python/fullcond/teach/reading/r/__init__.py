"""What only R code has: loops and running totals, selections, and functions that take functions."""

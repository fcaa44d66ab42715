"""Arrays of unknown numbers: sparse affine maps between a few nonlinear nodes, with their gradients."""

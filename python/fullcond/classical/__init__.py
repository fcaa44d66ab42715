"""Models from formulas and from Stan programs, and the classical fits that they are compared with."""

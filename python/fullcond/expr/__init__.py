"""Formulas in named, indexed symbols: primitives, linear forms and printing."""

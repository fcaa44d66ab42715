"""Conjugate models solved exactly: their posteriors, predictive distributions and marginal likelihoods."""

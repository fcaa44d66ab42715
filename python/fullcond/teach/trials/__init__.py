"""The versions of a model, and the states, at which an answer is tried."""

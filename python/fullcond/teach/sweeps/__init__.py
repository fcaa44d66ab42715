"""Testing a whole sampler, from draws of the parameters and the data together."""

"""Looking for what the chains have missed, which R-hat cannot see.

For each independent part of a model: find its peaks from dispersed starts (peaks.py), weigh the posterior by importance
sampling (weighing.py), and compare that with the chains (comparison.py). stages.py puts those together, and
plan/jump.py has the step that mends a miss.
"""

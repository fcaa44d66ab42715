"""Random small models with exact posteriors, to count how often a fit is wrong without saying so.

docs/calibration.md has the method. No file here but `samplers.py` imports fullcond.
"""

"""Marking a full conditional that someone derived by hand, and saying what is wrong with it."""

"""Saying what is wrong with a wrong answer, without giving the right one away."""

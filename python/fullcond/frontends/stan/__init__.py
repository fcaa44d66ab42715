"""Stan programs, which are run once on symbols and so translated into BUGS.

`program.py` goes through the blocks, `statements.py` and `expressions.py` run them, `versions.py` keeps track of
variables that change, and `target.py` turns the terms of the log density into nodes and factors.
"""

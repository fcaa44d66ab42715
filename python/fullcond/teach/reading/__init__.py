"""Reading answers as students write them: BUGS, LaTeX, plain mathematics and R. They are parsed, and never run."""

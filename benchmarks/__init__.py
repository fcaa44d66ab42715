"""fullcond's speed beside JAGS, Stan and nutpie. README.md says how to run it."""

import os

USERS_ENVIRONMENT = dict(os.environ)  # for timing a cold start as a user would meet it

for _library in ("OMP", "OPENBLAS", "MKL", "NUMBA"):  # must precede the first import of numpy
    os.environ[f"{_library}_NUM_THREADS"] = "1"

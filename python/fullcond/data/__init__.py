"""Data and initial values, from Python objects and files, as arrays indexed the way BUGS indexes them."""

from fullcond.data.sources import Data, read_data, read_inits

__all__ = ["Data", "read_data", "read_inits"]

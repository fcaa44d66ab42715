"""BUGS text to statements."""

from fullcond.language.bugs import parse_bugs, parse_term, read_model

__all__ = ["parse_bugs", "parse_term", "read_model"]

"""Integrating nodes out in symbols, for the conditionals of blocks, collapsed conditionals and closed forms."""

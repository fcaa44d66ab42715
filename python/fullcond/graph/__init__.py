"""Statements and data become relations: whole plates of nodes, with their order, children and colours."""

"""Marks for texts and files of answers, with credit for the parts that are right."""

"""Turns plain Python functions over records of arrays into cached machine code."""

"""The built-in table rules: a file for each family."""

"""Learners for the guessing game, which speak and hear by one memory."""

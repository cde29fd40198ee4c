"""Learners with neural networks."""

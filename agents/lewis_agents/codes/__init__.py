"""The `compositional` learner: a code for each attribute, and a receiver that infers it."""

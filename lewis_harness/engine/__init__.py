"""The ways to play runs: two compiled worlds and the AEC loop, all driven by `conduct`."""

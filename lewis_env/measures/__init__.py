"""Success, payoffs, information and thresholds."""

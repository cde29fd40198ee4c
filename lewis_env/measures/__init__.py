"""Success, payoffs, information, thresholds and dialects, all from one exact evaluator."""

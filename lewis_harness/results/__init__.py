"""What was played: measures, statistics, replays and storage."""

"""What is to be played, and how the work is cut and spread."""

"""The referee, and the environments around it."""

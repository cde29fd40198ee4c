"""What runs a rule: its interface, its tables, its agent and its compiled form."""

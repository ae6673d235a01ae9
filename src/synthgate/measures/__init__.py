"""What is computed from a synthetic table."""

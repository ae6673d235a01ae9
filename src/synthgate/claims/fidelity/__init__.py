"""Claims that the synthetic table looks like the real one."""

"""Claims that can refute a privacy guarantee, and never prove one."""

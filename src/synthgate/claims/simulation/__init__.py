"""Trials with a known truth, from which claims build their calibration cases."""

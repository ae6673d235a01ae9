"""The DP-VAE of Kolbeinsson and Kolbeinsson, "The Viability Boundary of Differential Privacy"."""

from .adapter import synthesize, synthesize_with_opacus

__all__ = ["synthesize", "synthesize_with_opacus"]

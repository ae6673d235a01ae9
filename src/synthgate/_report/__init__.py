"""Renders the evidence as one HTML file that works offline. It decides nothing."""

from .page import render

__all__ = ["render"]

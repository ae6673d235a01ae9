"""Synthesizers with planted, known behaviour, for testing audits. Never release their output."""

from .privacy import copier, histogram
from .utility import curve

__all__ = ["copier", "curve", "histogram"]

"""Synthesizers with planted, known behaviour, for testing audits. Never release their output."""

from .dp_sgd import dp_sgd
from .marginals import marginals
from .privacy import copier, histogram
from .selection import selection
from .utility import curve

__all__ = ["copier", "curve", "dp_sgd", "histogram", "marginals", "selection"]

"""Renders the evidence as a page that works offline, and as other files. It decides nothing."""

from .brief import answer_lines, brief_lines
from .exports import render_summary, render_trials
from .page import render
from .registry import render_registry

__all__ = [
    "answer_lines",
    "brief_lines",
    "render",
    "render_registry",
    "render_summary",
    "render_trials",
]

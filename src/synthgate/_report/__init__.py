"""Renders the evidence as a page that works offline, a summary and a table. It decides nothing."""

from .exports import render_summary, render_trials
from .page import render
from .standing import decision_lines

__all__ = ["decision_lines", "render", "render_summary", "render_trials"]

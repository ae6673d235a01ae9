"""Checks on command-line values, for the command and for pytest."""

import math
from argparse import ArgumentTypeError


def count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise ArgumentTypeError(f"{text!r} is not a whole number above zero")
    return int(text)


def positive(text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not 0 < number < math.inf:
        raise ArgumentTypeError(f"{text!r} is not a number above zero")
    return number


def days(text: str) -> float:
    return 0 if text == "0" else positive(text)

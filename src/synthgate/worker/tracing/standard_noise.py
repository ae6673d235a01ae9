"""Hooks into the standard library's randomness."""

from __future__ import annotations

import hashlib
import os
import random
from typing import Any

import numpy as np

from .numpy_noise import CHOICE
from .places import current_place, is_called_by, is_importing
from .tape import Tape

_MOST_SEEDS = 8  # a line that draws more often may be making noise


def install(*, is_unseeded: bool) -> None:
    random.choices = _hooked_choices(random.choices)
    for name in ("random", "getrandbits"):  # every other draw is made of these
        setattr(random.Random, name, _noted(getattr(random.Random, name)))
        setattr(random, name, _noted(getattr(random, name)))
    os.urandom = _repeatable(os.urandom, is_unseeded)
    vars(random)["_urandom"] = os.urandom  # which `secrets` and numpy's seeding draw from
    _seed_from_urandom()


def _noted(draw: Any) -> Any:
    def hook(*arguments: Any) -> Any:
        if (tape := Tape.listening()) and not is_importing():
            tape.note(current_place(), ())
        return draw(*arguments)

    return hook


def _repeatable(urandom: Any, is_unseeded: bool) -> Any:
    """Gives the same bytes in each run of a fit with no seed, so that it can be replayed.

    Opacus always gets them: before 1.0 it seeds all of PyTorch from the system.
    """

    def hook(size: int) -> Any:
        tape = Tape.listening()
        is_for_seeding = is_unseeded or is_called_by("opacus", depth=1)
        if not (tape and is_for_seeding) or tape.keeps_entropy or is_called_by("uuid", depth=1):
            return urandom(size)
        place = current_place()
        tape.unseeded[place] += 1
        if tape.unseeded[place] > _MOST_SEEDS:
            tape.note(place, ())
        return hashlib.shake_256(f"{place} {tape.unseeded[place]}".encode()).digest(size)

    return hook


def _seed_from_urandom() -> None:
    """Makes `random` take a missing seed from the hook above, and not from the system in C."""
    generator: Any = random.Random
    plain = generator.seed

    def seed(instance: Any, a: Any = None, version: int = 2) -> None:
        plain(instance, os.urandom(64) if a is None else a, version)

    generator.seed = seed
    random.seed = vars(random)["_inst"].seed


def _hooked_choices(choices: Any) -> Any:
    """Wraps the standard library's weighted choice, which a card need not name."""

    def hook(population: Any, weights: Any = None, **keywords: Any) -> Any:
        tape = Tape.listening()
        if tape is None or weights is None or keywords.get("k", 1) != 1:
            return choices(population, weights, **keywords)
        odds = np.array(list(weights), dtype=float)
        (index,), _ = tape.release(CHOICE, odds / odds.sum(), choices(range(len(odds)), odds))
        return [population[index]]

    return hook

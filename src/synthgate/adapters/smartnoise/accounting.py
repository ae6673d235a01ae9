"""What SmartNoise's own accountants count."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any
from unittest.mock import patch

import numpy as np

from ..concentrated import epsilon_of, ledger


@contextmanager
def accounting(algorithm: str, model: Any, info: dict[str, Any]) -> Iterator[None]:
    """Watches the library's own accountant, which it either hides or reads an epoch too early."""
    if getattr(model, "disabled_dp", False):
        # It still builds an engine, whose hooks would keep every row's gradient of every step.
        with patch.object(import_module("opacus"), "PrivacyEngine"):
            yield
    elif algorithm in ("aim", "mst"):
        module = import_module(type(model).__module__)
        selecting = model if algorithm == "mst" else module
        with ledger(
            gaussian=[(module, "gaussian_noise")], selection=[(selecting, "exponential_mechanism")]
        ) as rhos:
            yield
        info |= {"epsilon_spent": epsilon_of(sum(rhos), model.delta), "delta_spent": model.delta}
    elif algorithm in ("dpctgan", "dpgan"):
        engine = import_module("opacus").PrivacyEngine
        with patch.object(engine, "attach", autospec=True, side_effect=engine.attach) as attach:
            yield
        if attach.called:
            used = attach.call_args.args[0]
            spent = used.get_privacy_spent(model.delta)[0] if used.steps else 0
            info |= {"steps": used.steps, "epsilon_spent": float(spent), "delta_spent": model.delta}
    elif algorithm in ("patectgan", "pategan"):
        module = import_module(type(model).__module__)
        moments, measure = [], module.moments_acc

        def recorded(*arguments: Any, **keywords: Any) -> Any:
            moments.append(measure(*arguments, **keywords))
            return moments[-1]

        with patch.object(module, "moments_acc", recorded):
            yield
        total = sum(moment.cpu().numpy() for moment in moments)
        spent = np.min((total - math.log(model.delta)) / np.arange(1, np.size(total) + 1))
        info |= {"steps": len(moments), "epsilon_spent": float(spent), "delta_spent": model.delta}
    else:
        yield
        if algorithm == "mwem":
            info |= {
                "steps": model.max_iterations,
                "epsilon_spent": float(model.spent),
                "delta_spent": 0,
            }

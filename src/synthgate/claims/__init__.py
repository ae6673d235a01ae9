"""The claims that audits test. Pass one to `audit.require`, with its thresholds as keywords.

Every declared function in the folders here is one, under its own name.
"""

from ..model.claim import Claim as _Claim
from .catalogue import builtin_claims as _builtin_claims

__all__ = sorted(_builtin_claims())


def __getattr__(name: str) -> _Claim:
    if name not in __all__:
        raise AttributeError(f"There is no claim {name!r}. Choose from: {', '.join(__all__)}.")
    return _builtin_claims()[name]


def __dir__() -> list[str]:
    return __all__

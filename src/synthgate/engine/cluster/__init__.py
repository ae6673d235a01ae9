"""Fits and scoring on a Dask cluster. The plan, the store and the verdicts stay on this machine."""

from __future__ import annotations

from importlib.util import find_spec

from ...errors import InputError
from ..sites import Site


def cluster_site(address: str, jobs: int | None, seconds: float, memory_mb: int | None) -> Site:
    if not find_spec("distributed"):
        raise InputError(
            "--audit-scheduler needs Dask, here and on every node. Install synthgate with its "
            "cluster extra: pip install 'path/to/synthgate[cluster]'."
        )
    from .connection import Connection
    from .site import ClusterSite

    return ClusterSite(Connection(address, seconds, memory_mb), jobs)

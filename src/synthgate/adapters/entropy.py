"""Seeds PyTorch from the system, for fits that have no seed."""

from __future__ import annotations

import os
import secrets
from typing import Any

# In the CPU generator's saved state, the Mersenne Twister's 624 words take 8 bytes each.
_WORDS = slice(24, 24 + 624 * 8)


def seed_torch_from_system(torch: Any) -> None:
    """Fills the CPU generator's whole state: `manual_seed` keeps only 32 bits of its seed.

    A fit with no seed sees no GPU, so no other generator matters.
    """
    seed = secrets.randbits(64)
    torch.manual_seed(seed)
    state = bytearray(torch.get_rng_state().tolist())
    if memoryview(state)[_WORDS].cast("Q")[0] != seed % 2**32:
        raise RuntimeError("this PyTorch saves its generator in an unknown form")
    state[_WORDS] = os.urandom(_WORDS.stop - _WORDS.start)
    torch.set_rng_state(torch.tensor(list(state), dtype=torch.uint8))

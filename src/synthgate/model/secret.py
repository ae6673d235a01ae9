"""A secret from which splits, seeds and fingerprints are derived, so that only its owner can."""

from __future__ import annotations

import hmac
import json
from dataclasses import dataclass


@dataclass(frozen=True, repr=False)
class Secret:
    value: bytes

    def derive(self, *labels: str | int | None) -> Secret:
        """Returns another secret. Nothing can be learnt from it of this one, or of the labels."""
        return Secret(hmac.digest(self.value, json.dumps(labels).encode(), "sha256"))

    def fingerprint(self, *labels: str | int | None) -> str:
        return self.derive("fingerprint", *labels).value.hex()

    def number(self, *labels: str | int | None) -> int:
        """Returns 256 bits to seed a generator with."""
        return int.from_bytes(self.derive("number", *labels).value)

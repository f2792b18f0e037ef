"""Seeds hashed from names, so that a stream never depends on what else runs or in which order."""

import hashlib


def derive_seed(seed: int, *names: object) -> int:
    """A 63-bit seed that is a fixed function of `seed` and of the text of `names`."""
    text = "\x1f".join(str(part) for part in (seed, *names))
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8], "little") >> 1

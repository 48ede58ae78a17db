"""Seeded damage to a file's bytes, for the property tests of the readers."""

import random


def damaged(content, count, seed=0):
    """Yield `count` copies of `content`: cut short, or with bytes changed, lost or added."""
    rng = random.Random(seed)
    for _ in range(count):
        copy = bytearray(content)
        # Half of the damage falls on the header, where sizes and types are.
        at = rng.randrange(rng.choice([len(copy), min(len(copy), 200)]))
        span = rng.randint(1, 8)
        match rng.randrange(5):
            case 0:
                del copy[at:]
            case 1:
                copy[at] ^= 1 << rng.randrange(8)
            case 2:
                copy[at : at + span] = rng.choice([b"\0", b"\xff"]) * span
            case 3:
                del copy[at : at + span]
            case 4:
                copy[at:at] = rng.randbytes(span)
        yield bytes(copy)

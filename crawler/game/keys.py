"""Write keys: the secret, its public code, and the credit that the original exchange gave it."""

import hashlib
import secrets
from functools import cached_property

EASIEST_DIFFICULTY = 6


class WriteKey:
    """A secret that prints as its public name. Only `reveal` gives the key itself."""

    def __init__(self, secret: str) -> None:
        self._secret = secret
        self.code = hashlib.sha256(secret.encode()).hexdigest()[:32]

    def reveal(self) -> str:
        return self._secret

    @cached_property
    def animal(self) -> str | None:
        """The name hidden in the code, or None if this is not a valid key."""
        return animal_of(self.code)

    @property
    def difficulty(self) -> int:
        return len((self.animal or "").replace(" ", ""))

    def __repr__(self) -> str:
        return f"WriteKey({self.animal or 'invalid'})"


def animal_of(code: str) -> str | None:
    import muid

    return muid.search(code)


def bankruptcy_level(difficulty: int) -> float:
    """The balance below which the original exchange calls a key bankrupt."""
    return -0.01 if difficulty <= 8 else -(16.0 ** (difficulty - 9))


def mine(difficulty: int, attempts: int) -> WriteKey | None:
    """Try random keys for one of at least the given difficulty."""
    from muid.corpus import CORPUS

    openings = {prefix[:difficulty] for prefix in CORPUS if len(prefix) >= difficulty}
    for _ in range(0, attempts, 4096):
        stem = secrets.token_hex(15)[:29]
        for ending in range(4096):
            secret = f"{stem}{ending:03x}"
            if hashlib.sha256(secret.encode()).hexdigest()[:difficulty] in openings:
                key = WriteKey(secret)
                if key.difficulty >= difficulty:
                    return key
    return None

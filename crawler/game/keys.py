"""Write keys: the secret, its public code, and the credit that the original exchange gave it."""

import hashlib
import re
import secrets
from functools import cache, cached_property

MIN_DIFFICULTY, MAX_DIFFICULTY = 6, 15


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


def without_keys(text: str) -> str:
    """The text with anything that looks like a key blanked out."""
    return re.sub(r"[0-9a-fA-F-]{32,}", "<hidden>", text)


def animal_of(code: str) -> str | None:
    """The name that a key's public code spells, or None if the key is not valid."""
    import muid

    return muid.search(code)


def bankruptcy_level(difficulty: int) -> float:
    """The balance below which the original exchange calls a key bankrupt."""
    return -0.01 if difficulty <= 8 else -(16.0 ** (difficulty - 9))


def mine(difficulty: int, attempts: int) -> WriteKey | None:
    """Try random keys for one of at least the given difficulty."""
    openings, sha256 = {prefix[:difficulty] for prefix in _prefixes(difficulty)}, hashlib.sha256
    endings = [b"%03x" % ending for ending in range(4096)]
    for _ in range(0, attempts, len(endings)):
        stem = secrets.token_hex(15)[:29].encode()
        for ending in endings:
            if sha256(stem + ending).hexdigest()[:difficulty] in openings:
                key = WriteKey((stem + ending).decode())
                if key.difficulty >= difficulty:
                    return key
    return None


def expected_attempts(difficulty: int) -> float:
    """The mean number of random keys that must be tried for one of this difficulty."""
    return 1 / sum(16.0 ** -len(prefix) for prefix in _prefixes(difficulty))


@cache
def _prefixes(difficulty: int) -> list[str]:
    from muid.corpus import CORPUS

    return [prefix for prefix in CORPUS if len(prefix) >= difficulty]

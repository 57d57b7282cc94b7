"""Authentication, roles and rate limits."""

from functools import lru_cache

from crawler.exchange.embedded.engine import Engine
from crawler.exchange.embedded.state import Player
from crawler.exchange.interface import Refused
from crawler.exchange.server.call import ApiCall, HttpError
from crawler.exchange.server.settings import Role, ServerSettings
from crawler.game.keys import WriteKey, animal_of
from crawler.runtime.rate_limiter import RateLimiter

MAX_PLAYERS = 1000
MAX_ADDRESSES = 10_000
MAX_KEY = 200
PRIVATE = "this exchange is private; send `Authorization: Bearer KEY`, or ask its host to set server.public_reads"


class InvalidKey(Refused):
    """A refusal because the key is not valid, for which the protocol has a reply of its own."""


class AccessControl:
    """The check on which keys are admitted and what each may do, and on how often each address may send."""

    def __init__(self, engine: Engine, settings: ServerSettings) -> None:
        self._engine = engine
        self._rate_of = lru_cache(MAX_ADDRESSES)(lambda address: RateLimiter(1))
        self._key_of = lru_cache(2 * MAX_PLAYERS)(WriteKey)
        self.settings = settings

    @property
    def settings(self) -> ServerSettings:
        """Setting them renames the players to match."""
        return self._settings

    @settings.setter
    def settings(self, settings: ServerSettings) -> None:
        self._settings, self._admitted = settings, {each.code: each for each in settings.admit or ()}
        # A key that is no longer listed keeps its name, so that the results of a finished contest stay readable.
        for player in self._engine.players.values():
            if player.code in self._admitted and (name := self._name_of(player.code)) != player.name:
                player.name = name
                self._engine.journal.player_changed(player)

    def count_request(self, address: str, now: float) -> None:
        rate = self._rate_of(address)
        rate.per_second = self.settings.requests_per_second
        if wait := rate.wait(now):
            raise HttpError(429, f"one address may send {rate.per_second:g} requests a second", wait)
        rate.consume(now)

    def check_reader(self, call: ApiCall) -> None:
        """Refuse a read of a private exchange that does not come with an admitted key."""
        if self.settings.admit is None or self.settings.public_reads:
            return
        if not call.key:
            raise HttpError(401, PRIVATE)
        self.authenticate(call, call.key)

    def admits_reader(self, call: ApiCall) -> bool:
        try:
            self.check_reader(call)
        except (Refused, HttpError):
            return False
        return True

    def authenticate(self, call: ApiCall, secret: str) -> Player:
        """The key's account, for reading: a key that has never written gets an empty one, which is not kept."""
        key = self._key_of(secret[:MAX_KEY])
        if key.animal is None:
            raise InvalidKey("the write key is not valid; `crawler key` mines one")
        if self.settings.admit is not None and key.code not in self._admitted:
            raise Refused("this key is not admitted; ask the host to list its code under server.admit")
        call.code = key.code
        return self._engine.players.get(key.code) or Player(key.code, self._name_of(key.code))

    def register(self, call: ApiCall, secret: str, role: Role | None = None) -> Player:
        """The key's account, created if it is new. `role` is the one that the call needs; without it, any will do.

        Raises Refused as `authenticate` does, for want of the role, or at the limit of keys.
        """
        player = self.authenticate(call, secret)
        if (admission := self._admitted.get(player.code)) and not (
            role in admission.roles if role else admission.roles
        ):
            needed = role or "player"
            raise Refused(f"this key is not a {needed}; ask the host to add `{needed}` to its roles under server.admit")
        if player.code not in self._engine.players and len(self._engine.players) >= MAX_PLAYERS:
            call.code = ""
            raise Refused(f"the exchange is at its limit of {MAX_PLAYERS:,} keys")
        return self._engine.join(player.code, player.name)

    def _name_of(self, code: str) -> str:
        admission = self._admitted.get(code)
        return (admission and admission.name) or animal_of(code) or code

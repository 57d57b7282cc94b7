"""Errors whose messages are meant for the person at the command line."""


class InputError(Exception):
    """A file, option or setting is wrong. The message names the cause and, where it can, the fix."""

    exit_code = 2
    """The systemd units do not restart on this code."""


class UnavailableError(InputError):
    """Something is busy, full or down, so trying again later may work."""

    exit_code = 1

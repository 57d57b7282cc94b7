"""Errors whose messages are meant for the person at the command line."""

OUT_OF_MEMORY = "it ran out of memory"


class InputError(Exception):
    """An error in a file, option or argument. The message names the cause and, where it can, the fix."""

    exit_code = 2
    """The systemd units do not restart on this code."""


class UnavailableError(InputError):
    """An error from something that is busy, full or down, so that trying again later may work."""

    exit_code = 1

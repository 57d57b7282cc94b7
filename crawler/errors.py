"""The error whose message is meant for the person at the command line."""


class InputError(Exception):
    """A file, option or setting is wrong. The message names the cause and, where it can, the fix."""

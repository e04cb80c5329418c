"""Trouble that a person can fix. Anything else that is raised is a bug or an outage."""


class TieoutError(Exception):
    """The work failed, for a reason the message explains. Exit status 1."""


class UsageError(TieoutError):
    """The command or the settings are wrong. Exit status 2."""

"""The error that front ends show to the user as it is."""


class TflintPerfError(Exception):
    """The tool cannot do its job. The message names the file or option, and the cause."""

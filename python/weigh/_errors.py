"""One exception for each exit status of the program. A message gives the cause, then the next step."""


class Error(Exception):
    """The base of weigh's exceptions."""


class UsageError(Error, ValueError):
    """The request itself is wrong."""


class InputError(Error):
    """Bad or unreachable input, or output that cannot be written."""


class NoFitError(Error):
    """The request is sound, but no quant can meet it."""


class WeighWarning(UserWarning):
    """Each of a result's `warnings` is also issued as one of these."""

"""What is in a language model, what fits a GPU, that quant, and what it costs in quality."""

from importlib.metadata import version

from weigh import results
from weigh._commands import (
    calibrate,
    check,
    diff,
    edit,
    evaluate,
    fit,
    inspect,
    pick,
    profiles,
    publish,
    quantize,
)
from weigh._errors import Error, InputError, NoFitError, UsageError, WeighWarning
from weigh._events import Event
from weigh._page import Page, plot, view
from weigh._tensor import tensor

__version__ = version("weigh")
__all__ = [
    "Error",
    "Event",
    "InputError",
    "NoFitError",
    "Page",
    "UsageError",
    "WeighWarning",
    "calibrate",
    "check",
    "diff",
    "edit",
    "evaluate",
    "fit",
    "inspect",
    "pick",
    "plot",
    "profiles",
    "publish",
    "quantize",
    "results",
    "tensor",
    "view",
]

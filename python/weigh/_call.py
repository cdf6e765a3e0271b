"""Runs the C++ library on a thread of its own, so that this one can take Ctrl-C and report progress."""

import json
import os
import warnings
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from numbers import Real
from typing import Any, TypeVar

from weigh import _core
from weigh._errors import WeighWarning
from weigh._events import Event, Listeners
from weigh.options import Source

Result = TypeVar("Result")

POLL_SECONDS = 0.1
CALLBACKS = ("progress", "on_event")
SIZES = {"size", "split_size", "memory", "calibration_memory", "whole_model", "vram", "ram"}


def watch(work: Callable[[_core.Call], Result], listeners: Listeners) -> Result:
    call = _core.Call()
    with ThreadPoolExecutor(1, "weigh") as pool:
        try:
            future = pool.submit(work, call)
            is_running = True
            while is_running:
                is_running = bool(wait([future], POLL_SECONDS).not_done)
                listeners.tell(Event(*fields) for fields in call.take_events())
        except BaseException:
            # Leaving the pool then waits until the call has saved its work.
            call.cancel()
            raise
    return future.result()


def encode(value: object) -> bytes:
    if isinstance(value, os.PathLike | str):
        value = os.path.expanduser(value)  # as a shell would have
    elif isinstance(value, Real):
        value = str(value)
    else:
        raise TypeError(f"expected one text, path or number, but got {value!r}")
    word = os.fsencode(value)
    if b"\0" in word:
        raise ValueError(f"embedded null byte in {value!r}")
    return word


def as_output(path: Source) -> str:
    """A Path drops the final slash that marks a folder, so any but a .gguf stands for one."""
    text = os.path.expanduser(path)
    return text if isinstance(path, str) or text.endswith(".gguf") else os.path.join(text, "")


def option_words(name: str, value: object) -> list[bytes]:
    """A keyword argument as the program's option of the same name."""
    flag = b"--" + name.replace("_", "-").encode()
    if name == "flash_attn" and isinstance(value, bool):
        value = "on" if value else "off"
    if value is None or value is False or value == "":
        return []
    if value is True:
        return [flag]
    if name == "set" and isinstance(value, Mapping):
        texts = {key: item if isinstance(item, str) else json.dumps(item) for key, item in value.items()}
        return [flag + b"=" + encode(f"{key}={text}") for key, text in texts.items()]
    if isinstance(value, Mapping):
        return [flag + b"=" + encode(key) + b"=" + encode(item) for key, item in value.items()]
    if isinstance(value, list | tuple):
        return [flag + b"=" + encode(item) for item in value]
    if name == "output" and isinstance(value, os.PathLike):
        value = as_output(value)
    if name in SIZES and isinstance(value, Real):
        # Cards are sold by the GiB, and none has under a MiB.
        is_gibibytes = name in ("vram", "ram") and float(value) < 2**20
        value = f"{float(value):f}{'GiB' if is_gibibytes else 'B'}"
    return [flag + b"=" + encode(value)]


def run(command: str, sources: Iterable[Source], options: Mapping[str, Any]) -> bytes:
    """What `weigh COMMAND --json` prints."""
    flags = [option_words(name, value) for name, value in options.items() if name not in CALLBACKS]
    words = [command.encode(), *(word for flag in flags for word in flag)]
    if names := [encode(source) for source in sources]:
        words += [b"--", *names]
    return watch(lambda call: call.run(words), Listeners(options.get("progress"), options.get("on_event")))


def warn(messages: Iterable[str], depth: int) -> None:
    """`depth` is how many of the package's own calls lie between the user's code and this one."""
    for message in messages:
        warnings.warn(message, WeighWarning, stacklevel=depth + 2)


def report(command: str, sources: Iterable[Source], options: Mapping[str, Any]) -> Any:
    result = json.loads(run(command, sources, options))
    warn(result["warnings"], 2)
    return result

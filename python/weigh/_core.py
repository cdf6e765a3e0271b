"""The C++ library, whose end of this is src/app/wheel/python_interface.cpp. Text crosses as bytes."""

import builtins
import ctypes
import itertools
import sys
import weakref
from ctypes import POINTER, byref, c_char_p, c_size_t, c_void_p
from importlib import resources

import numpy as np
from numpy.typing import NDArray

from weigh import _errors

_SUFFIX = "dylib" if sys.platform == "darwin" else "so"
_library = ctypes.CDLL(str(resources.files("weigh") / "lib" / f"libweigh-core.{_SUFFIX}"))
for _function, _result, _arguments in (
    (_library.weigh_new_call, c_void_p, ()),
    (_library.weigh_free_call, None, (c_void_p,)),
    (_library.weigh_ask, c_void_p, (c_void_p, c_char_p, POINTER(c_char_p), POINTER(c_size_t), c_size_t)),
    (_library.weigh_free_answer, None, (c_void_p,)),
    (_library.weigh_exception, c_char_p, (c_void_p,)),
    (_library.weigh_text, c_void_p, (c_void_p, c_size_t, POINTER(c_size_t))),
    (_library.weigh_tensor, c_void_p, (c_void_p, POINTER(c_size_t))),
):
    _function.restype, _function.argtypes = _result, _arguments


class _Owner:
    """Frees an object of the library with itself, but not at exit, when a thread may still be using it."""

    def __init__(self, address: int | None, free: str) -> None:
        if address is None:
            raise MemoryError
        self.address = address
        weakref.finalize(self, getattr(_library, free), address).atexit = False


class _Answer(_Owner):
    def texts(self) -> list[bytes]:
        texts: list[bytes] = []
        size = c_size_t()
        while start := _library.weigh_text(self.address, len(texts), byref(size)):
            texts.append(ctypes.string_at(start, size.value))
        return texts

    def tensor(self) -> NDArray[np.uint8]:
        size = c_size_t()
        start = _library.weigh_tensor(self.address, byref(size))
        if not size.value:
            return np.empty(0, np.uint8)
        # The array keeps this answer, and so the bytes need no copy.
        self.__array_interface__ = {
            "version": 3,
            "shape": (size.value,),
            "typestr": "|u1",
            "data": (start, False),
        }
        return np.asarray(self)


class Call(_Owner):
    def __init__(self) -> None:
        super().__init__(_library.weigh_new_call(), "weigh_free_call")

    def ask(self, request: str, *words: bytes) -> _Answer:
        count = len(words)
        starts, sizes = (c_char_p * count)(*words), (c_size_t * count)(*map(len, words))
        address = _library.weigh_ask(self.address, request.encode(), starts, sizes, count)
        answer = _Answer(address, "weigh_free_answer")
        if name := (_library.weigh_exception(address) or b"").decode():
            exception = getattr(_errors, name, None) or getattr(builtins, name)
            raise exception(answer.texts()[0].decode())
        return answer

    def run(self, words: list[bytes]) -> bytes:
        return self.ask("run", *words).texts()[0]

    def read(
        self, source: bytes, revision: bytes, name: bytes
    ) -> tuple[NDArray[np.uint8], str, list[int], list[str]]:
        answer = self.ask("read", source, revision, name)
        stored_type, shape, *warnings = (text.decode() for text in answer.texts())
        return answer.tensor(), stored_type, [int(size) for size in shape.split()], warnings

    def cancel(self) -> None:
        self.ask("cancel")

    def take_events(self) -> list[tuple[str, int, int, str, str]]:
        texts = (text.decode() for text in self.ask("take_events").texts())
        return [
            (stage, int(done), int(total), unit, note)
            for stage, done, total, unit, note in zip(*itertools.repeat(texts, 5), strict=True)
        ]


def models_page(json: bytes) -> bytes:
    return Call().ask("models_page", json).texts()[0]


def results_page(json: bytes) -> bytes:
    return Call().ask("results_page", json).texts()[0]


def write_page(path: bytes, page: bytes, overwrite: bool) -> None:
    Call().ask("write_page", path, page, b"overwrite" if overwrite else b"")

"""Describes what the importable `weigh` package declares."""

import importlib
import inspect
import types
import typing
from typing import Any

MODULES = ("weigh", "weigh.options", "weigh.results", "weigh.distributed")


def kinds_of(hint: Any) -> set[str]:
    """A type's alternatives. Their own members are left to the declarations that they name."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin in (types.UnionType, typing.Union):
        return set().union(*map(kinds_of, arguments))
    if origin is typing.Literal:
        return set(map(repr, arguments))
    return {(origin or hint).__name__}


def keys_of(dictionary: Any) -> dict[str, str]:
    hints = typing.get_type_hints(dictionary)
    return {
        key + "?" * (key in dictionary.__optional_keys__): "|".join(sorted(kinds_of(hint)))
        for key, hint in hints.items()
    }


def signature_of(function: Any) -> dict[str, Any]:
    keywords: list[str] = []
    positional, defaults = [], {}
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:
            (options,) = typing.get_args(parameter.annotation)
            keywords += typing.get_type_hints(options)
        elif parameter.kind is parameter.VAR_POSITIONAL:
            positional.append("*")
        else:
            if parameter.kind is not parameter.KEYWORD_ONLY:
                positional.append(name if parameter.kind is parameter.POSITIONAL_OR_KEYWORD else "_")
            if parameter.kind is not parameter.POSITIONAL_ONLY:
                keywords.append(name)
            defaults[name] = "required" if parameter.default is parameter.empty else repr(parameter.default)
    return {"positional": positional, "keywords": sorted(keywords), "defaults": defaults}


def describe(value: Any) -> dict[str, Any]:
    if typing.is_typeddict(value):
        return {"keys": keys_of(value)}
    if isinstance(value, type) and issubclass(value, BaseException):
        return {"bases": [base.__name__ for base in value.__mro__[1:]]}
    if inspect.isfunction(value) or (isinstance(value, type) and value.__module__.startswith("weigh")):
        return signature_of(value)
    return {}


def look_up(name: str) -> Any:
    """The value of a dotted name. Raises AttributeError if it is gone."""
    module = max((module for module in MODULES if name.startswith(f"{module}.")), key=len)
    value: Any = importlib.import_module(module)
    for part in name.removeprefix(f"{module}.").split("."):
        value = getattr(value, part)
    return value

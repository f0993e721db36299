"""Finds the modules of a package, so that a new route or workflow needs no second list."""

import importlib
import pkgutil
from types import ModuleType
from typing import Any


def modules_of(package: ModuleType) -> list[ModuleType]:
    return [
        importlib.import_module(f"{package.__name__}.{each.name}") for each in pkgutil.iter_modules(package.__path__)
    ]


def gathered(package: ModuleType, name: str) -> list[Any]:
    """The items of every module's list of that name."""
    return [item for module in modules_of(package) for item in getattr(module, name, ())]

"""The modules that load on first use, since importing them takes longer than all the rest."""

import importlib
import os
import threading
from collections.abc import Callable
from typing import Any, TypeVar

from widen import _core

Result = TypeVar("Result")

# A child that was forked during another thread's import would wait for that import forever.
_IMPORTING = threading.RLock()
os.register_at_fork(
    before=_IMPORTING.acquire, after_in_parent=_IMPORTING.release, after_in_child=_IMPORTING.release
)


def lazy(module: str) -> Any:
    with _IMPORTING:
        return importlib.import_module(module)


def run(kernel: Callable[..., Result], **arguments: Any) -> Result:
    """Calls a function of _core, with the compiler if the catalogue lacks its kernel."""
    try:
        return kernel(**arguments)
    except _core.NeedsCompiler:
        _core.set_compiler(lazy("widen._tools").MAKE)
    return kernel(**arguments)

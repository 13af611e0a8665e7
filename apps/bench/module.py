"""The benchmarks' C++ module, which holds their context and builds the arguments of calls."""

import ctypes
import re
from ctypes import c_char_p, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
from problem import Array
from timing import Call, Contender, address


def require(message: bytes | None) -> None:
    if message is not None:
        raise SystemExit(message.decode())


def cpu_fields() -> dict[str, str]:
    return dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))


def cpu_name() -> str:
    fields = cpu_fields()
    return (
        f"{fields.get('model name')}, family {fields.get('cpu family')} model {fields.get('model')}"
    )


class Module:
    def __init__(self, path: Path) -> None:
        self.c = ctypes.CDLL(str(path.resolve()))
        for function in (self.c.bench_host, self.c.bench_configure, self.c.bench_call):
            function.restype = c_char_p
        self.host: str = self.c.bench_host().decode()
        self.layouts: list[Array] = []

    def configure(self, threads: int, target: str | None = None) -> None:
        require(self.c.bench_configure(target and target.encode(), threads))

    def reader(self, array: Array) -> Contender:
        """A streaming read, by the threads of the context."""
        return Contender("read", [[(self.c.bench_read, array, array.nbytes)]])

    def on_threads(self, name: str, loop: Any, rounds: int) -> Contender:
        """Each of the context's threads runs the whole loop."""
        function = ctypes.cast(loop, c_void_p).value
        return Contender(name, [[(self.c.bench_on_threads, function, rounds)]])

    def layout(self, array: Array) -> c_void_p:
        strides = (stride // array.itemsize for stride in array.strides)
        self.layouts.append(
            np.array([address(array), array.ndim, *array.shape, *strides], np.int64)
        )
        return c_void_p(address(self.layouts[-1]))

    def call(self, function: Any, kind: str, spec: str, *arrays: Array | None) -> Call:
        """The arrays are those of bench_KIND_args in calls.cpp. The caller keeps them alive."""
        build = getattr(self.c, f"bench_{kind}_args")
        build.restype = c_void_p
        layouts = (None if array is None else self.layout(array) for array in arrays)
        return (function, build(spec.encode(), *layouts), 0)

    def run(self, call: Call) -> None:
        """Exits with Widen's message if it refuses."""
        require(self.c.bench_call(call[0], c_void_p(call[1])))

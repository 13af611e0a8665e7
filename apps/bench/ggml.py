"""ggml's CPU backend, through its C interface. `scripts/build-llama ggml` builds it."""

import ctypes
import itertools
import mmap
import platform
from contextlib import ExitStack
from ctypes import POINTER, c_bool, c_char, c_char_p, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
from problem import Array, aligned
from timing import Contender, address

# Widen's names, and the numbers that GGUF fixes.
FORMATS = {
    "q8_0": 8,
    "q4_0": 2,
    "q4_1": 3,
    "q5_0": 6,
    "q5_1": 7,
    "q2_k": 10,
    "q3_k": 11,
    "q4_k": 12,
    "q5_k": 13,
    "q6_k": 14,
    "iq4_nl": 20,
    "iq4_xs": 23,
    "mxfp4": 39,
}
F32 = 0


class ContextOptions(ctypes.Structure):
    _fields_ = [("bytes", c_size_t), ("memory", c_void_p), ("no_alloc", c_bool)]


# These name the fields that are used, and leave room for the others.
class Plan(ctypes.Structure):
    _fields_ = [("work_size", c_size_t), ("work", c_void_p), ("rest", c_char * 256)]


class PoolOptions(ctypes.Structure):
    _fields_ = [
        ("cores", c_bool * 512),
        ("threads", c_int),
        ("priority", c_int),
        ("poll", c_int),
        ("rest", c_char * 256),
    ]


class Traits(ctypes.Structure):
    _fields_ = [
        ("before", c_int64 * 5),
        ("to_float", ctypes.CFUNCTYPE(None, c_void_p, c_void_p, c_int64)),
    ]


class Ggml:
    def __init__(self, folder: Path) -> None:
        if not (folder / "libggml-cpu.so").exists():
            raise SystemExit(f"{folder} holds no ggml; run scripts/build-llama ggml")
        self.c = ctypes.CDLL(str((folder / "libggml-cpu.so").resolve()))
        self.version = f"ggml {self.call('version', result=c_char_p).decode()}"
        self.call("cpu_init")
        registry = self.call("backend_cpu_reg")
        self.device = self.call("backend_reg_dev_get", registry, 0)
        self.pool = 0
        self.buffers: dict[int, int] = {}

        def listed(name: bytes, owner: int, entry: Any) -> list[Any]:
            function = self.call("backend_reg_get_proc_address", registry, name)
            entries = ctypes.CFUNCTYPE(POINTER(entry), c_void_p)(function)(owner)
            return list(itertools.takewhile(bool, (entries[at] for at in itertools.count())))

        texts = [text.decode() for text in listed(b"ggml_backend_get_features", registry, c_char_p)]
        self.features = [
            name if value == "1" else f"{name}={value}"
            for name, value in zip(texts[::2], texts[1::2], strict=True)
        ]
        if platform.machine() == "x86_64" and "AVX2" not in self.features:
            raise SystemExit(f"the ggml in {folder} has no AVX2, so it is no fair peer")
        # The kinds of buffer that weights can lie in: as in the file, and then each repacked one.
        self.plain: int = self.call("backend_cpu_buffer_type")
        self.kinds = [
            self.plain,
            *listed(b"ggml_backend_dev_get_extra_bufts", self.device, c_void_p),
        ]
        self.quiet = ctypes.CFUNCTYPE(None)(lambda: None)
        self.call("log_set", self.quiet, 0)

    def call(self, name: str, *arguments: Any, result: Any = c_void_p) -> Any:
        """Pointers are integers here, so every integer goes in 64 bits."""
        function = getattr(self.c, "ggml_" + name)
        function.restype = result
        return function(*(c_int64(x) if isinstance(x, int) else x for x in arguments))

    def use_threads(self, threads: int) -> None:
        self.call("threadpool_free", self.pool)
        options = PoolOptions()
        self.call("threadpool_params_init", address(options), threads)
        if options.threads != threads:
            raise SystemExit(f"{self.version} lays out ggml_threadpool_params in a new way")
        # Workers still spin from one graph to the next, but sleep soon after a turn.
        options.poll = 1
        self.pool, self.threads = self.call("threadpool_new", address(options)), threads

    def context(self, tensors: int, cleanup: ExitStack, extra_bytes: int = 0) -> int:
        size = tensors * self.call("tensor_overhead") + extra_bytes
        context: int = self.call("init", ContextOptions(size, None, True))
        cleanup.callback(self.call, "free", context)
        return context

    def buffer(self, kind: int, size: int) -> int:
        """One for each kind, since touching new memory can take longer than the timing."""
        old = self.buffers.get(kind, 0)
        if old and self.call("backend_buffer_get_size", old) >= size:
            return old
        self.call("backend_buffer_free", old)
        self.buffers[kind] = self.call("backend_buft_alloc_buffer", kind, 2 * size)
        # NumPy asks for huge pages for Widen's weights, so these get them too.
        start = self.call("backend_buffer_get_base", self.buffers[kind])
        page = c_void_p(start - start % mmap.PAGESIZE)
        ctypes.CDLL(None).madvise(page, c_size_t(2 * size), mmap.MADV_HUGEPAGE)
        return self.buffers[kind]

    def suits(self, name: str, k: int) -> bool:
        return bool(k % self.call("blck_size", FORMATS[name]) == 0)

    def quantize(self, name: str, values: Array) -> Array:
        """From dense f32 [N, K] to the bytes of N rows."""
        n, k = values.shape
        rows = aligned((n, self.call("row_size", FORMATS[name], k)), np.uint8)
        self.call("quantize_chunk", FORMATS[name], address(values), address(rows), 0, n, k, 0)
        return rows

    def dequantize(self, name: str, rows: Array, k: int) -> Array:
        values = aligned((len(rows), k), np.float32)
        traits = self.call("get_type_traits", FORMATS[name], result=POINTER(Traits))
        traits.contents.to_float(address(rows), address(values), values.size)
        return values

    def can_hold(self, kind: int, name: str, n: int, k: int) -> bool:
        """Whether weights in this kind of buffer can be multiplied."""
        with ExitStack() as cleanup:
            context = self.context(3, cleanup)
            b = self.call("new_tensor_2d", context, FORMATS[name], k, n)
            buffer = self.call("backend_alloc_ctx_tensors_from_buft", context, kind)
            cleanup.callback(self.call, "backend_buffer_free", buffer)
            a = self.call("new_tensor_2d", context, F32, k, 512)
            product = self.call("mul_mat", context, b, a)
            return bool(self.call("backend_dev_supports_op", self.device, product, result=c_bool))


class GgmlWeights:
    """Copies of one matrix, in one kind of buffer. The next matrix there overwrites them."""

    def __init__(
        self, ggml: Ggml, kind: int, name: str, rows: Array, k: int, count: int, cleanup: ExitStack
    ) -> None:
        self.ggml, call = ggml, ggml.call
        kind_name = call("backend_buft_name", kind, result=c_char_p).decode()
        self.name = "ggml" if kind == ggml.plain else f"ggml {kind_name.split('_')[-1].lower()}"
        context = ggml.context(count, cleanup)
        self.copies = [
            call("new_tensor_2d", context, FORMATS[name], k, len(rows)) for _ in range(count)
        ]
        first, *others = self.copies
        size = call("backend_buft_get_alloc_size", kind, first)
        stride = -(-size // 64) * 64
        buffer = ggml.buffer(kind, count * stride)
        start = call("backend_buffer_get_base", buffer)
        for at, copy in enumerate(self.copies):
            call("backend_tensor_alloc", buffer, copy, start + at * stride)
        call("backend_tensor_set", first, address(rows), 0, rows.nbytes)
        for other in others:
            ctypes.memmove(call("get_data", other), start, size)

    def contender(self, a: Array, out: Array, cleanup: ExitStack) -> Contender:
        """Graphs that go round the copies, planned for the present pool."""
        ggml, call = self.ggml, self.ggml.call
        # A model is one graph, so small products share the cost of starting one.
        products = int(np.clip(25e6 / (a.size * out.shape[1]), 1, min(256, len(self.copies))))
        graphs = len(self.copies) // products
        graph_bytes = graphs * call("graph_overhead_custom", products + 1, False)
        context = ggml.context(len(self.copies) + 1, cleanup, graph_bytes)
        a_buffer, out_buffer = (
            call("backend_cpu_buffer_from_ptr", address(array), array.nbytes) for array in (a, out)
        )
        cleanup.callback(call, "backend_buffer_free", a_buffer)
        cleanup.callback(call, "backend_buffer_free", out_buffer)
        rows, out_address = call("new_tensor_2d", context, F32, *a.shape[::-1]), address(out)
        call("backend_tensor_alloc", a_buffer, rows, address(a))

        built = [call("new_graph_custom", context, products + 1, False) for _ in range(graphs)]
        for at, weights in enumerate(self.copies[: graphs * products]):
            product = call("mul_mat", context, weights, rows)
            call("backend_tensor_alloc", out_buffer, product, out_address)
            call("build_forward_expand", built[at // products], product)
        # The graphs are alike, so one plan and its scratch serve them all.
        plan = call("graph_plan", built[0], ggml.threads, ggml.pool, result=Plan)
        work = aligned((plan.work_size,), np.uint8)
        plan.work = address(work)
        steps = [[(ggml.c.ggml_graph_compute, graph, plan)] for graph in built]
        return Contender(self.name, steps, keep=work, results_per_step=products)

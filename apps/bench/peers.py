"""The vendor libraries, through their C interfaces. Each offers a Contender, or None."""

import ctypes
import os
import sys
from ctypes import byref, c_char, c_char_p, c_double, c_float, c_int, c_int64, c_void_p
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
from problem import Array, Problem, aligned
from timing import Call, Contender, address


def text_of(function: Any, *arguments: Any) -> str:
    function.restype = c_char_p
    return str(function(*arguments).decode())


class Blas:
    """A row-major product is the column-major one with A and B exchanged."""

    name = version = kernel = ""
    c: ctypes.CDLL
    set_threads: Any

    def use_threads(self, threads: int) -> None:
        self.set_threads(c_int64(threads))

    def contender(self, problem: Problem) -> Contender | None:
        prefix = {"f32": "s", "f64": "d", "bf16": "sb"}.get(problem.kind, "none")
        gemm = getattr(self.c, prefix + "gemm_", None)
        if gemm is None:
            return None
        m, n, k = (c_int(x) for x in (problem.shape.m, problem.shape.n, problem.shape.k))
        form, leading = (c_char(b"T"), k) if problem.transposed else (c_char(b"N"), n)
        a_form, a_leading = (
            (c_char(b"T"), m) if problem.shape.a_layout == "km" else (c_char(b"N"), k)
        )
        real = c_double if problem.kind == "f64" else c_float
        one, zero, unit = real(1), real(0), c_int(1)

        def call(a: Array, b: Array, out: Array) -> Call:
            if problem.shape.m == 1 and problem.kind != "bf16":
                gemv = getattr(self.c, prefix + "gemv_")
                size = (k, n) if problem.transposed else (n, k)
                return (gemv, form, *size, one, b, leading, a, unit, zero, out, unit)
            return (gemm, form, a_form, n, m, k, one, b, leading, a, a_leading, zero, out, n)

        copies = problem.rotation(problem.stored_b)
        steps = [list(map(call, problem.a, b, problem.out)) for b in copies]
        return Contender(self.name, steps, self.kernel)


class OpenBlas(Blas):
    def __init__(self, folder: Path) -> None:
        self.c = ctypes.CDLL(str(folder / "libopenblas.so.0"))
        self.name, self.kernel = "OpenBLAS", text_of(self.c.openblas_get_corename)
        self.version = " ".join(text_of(self.c.openblas_get_config).split()[:2])
        self.set_threads = self.c.openblas_set_num_threads


class Mkl(Blas):
    """From its wheel. It shares the OpenMP runtime of the other peers."""

    def __init__(self) -> None:
        os.environ["MKL_THREADING_LAYER"] = "GNU"
        self.c = ctypes.CDLL(str(max(Path(sys.prefix, "lib").glob("libmkl_rt.so*"))))
        self.name, self.version = "MKL", "MKL " + metadata.version("mkl")
        self.set_threads = self.c.MKL_Set_Num_Threads


class Blis(Blas):
    def __init__(self, folder: Path) -> None:
        self.c = ctypes.CDLL(str(folder / "libblis.so"))
        self.c.bli_init()
        self.name, self.kernel = "BLIS", text_of(self.c.bli_arch_string, self.c.bli_arch_query_id())
        self.version = "BLIS " + text_of(self.c.bli_info_get_version_str)
        self.set_threads = self.c.bli_thread_set_num_threads


class Libxsmm:
    """Its bare JIT kernels, which are for small row-major matrices, on one thread."""

    def __init__(self, folder: Path) -> None:
        # It refers to a BLAS for larger matrices, which is never called here.
        self.c = ctypes.CDLL(str(folder / "libxsmm.so.1"), os.RTLD_LAZY)
        self.c.libxsmm_init()
        self.c.libxsmm_smmdispatch.restype = self.c.libxsmm_dmmdispatch.restype = c_void_p
        self.version = "LIBXSMM " + (folder / "libxsmm.so.1").resolve().name.split(".so.")[1]

    def use_threads(self, threads: int) -> None:
        pass

    def contender(self, problem: Problem) -> Contender | None:
        m, n, k = problem.shape.m, problem.shape.n, problem.shape.k
        plain = not problem.transposed and problem.shape.a_layout == "mk"
        if problem.kind not in ("f32", "f64") or not plain or m * n * k > 256**3:
            return None
        single = problem.kind == "f32"
        real = c_float if single else c_double
        scalars = byref(real(1)), byref(real(0)), byref(c_int(0)), byref(c_int(0))
        dispatch = self.c.libxsmm_smmdispatch if single else self.c.libxsmm_dmmdispatch
        kernel = dispatch(n, m, k, None, None, None, *scalars)
        if kernel is None:
            return None
        batches = zip(problem.stored_b, problem.a, problem.out, strict=True)
        calls: list[Call] = [(c_void_p(kernel), *operands) for operands in batches]
        return Contender("LIBXSMM", [calls], text_of(self.c.libxsmm_get_target_arch))


class OneDnn:
    """A matmul primitive, made beforehand. The numbers are those of dnnl_types.h."""

    TYPES = {"f16": 1, "bf16": 2, "f32": 3, "i32": 4, "i8": 5, "u8": 6}  # noqa: RUF012
    SOURCE, DESTINATION, WEIGHTS = 1, 17, 33
    CPU = IN_ORDER = ANY_FORMAT = 1
    QUERY_IMPLEMENTATION, QUERY_WEIGHTS = 8, 131

    def __init__(self, folder: Path) -> None:
        self.c = ctypes.CDLL(str(folder / "libdnnl.so.3"))
        self.c.dnnl_version.restype = ctypes.POINTER(c_int * 3)
        self.c.dnnl_primitive_desc_query_md.restype = c_void_p
        self.c.dnnl_memory_desc_get_size.restype = c_int64
        self.version = "oneDNN " + ".".join(map(str, self.c.dnnl_version().contents))
        self.engine = self.make("engine_create", self.CPU, c_int64(0))
        self.stream = self.make("stream_create", self.engine, self.IN_ORDER)

    def use_threads(self, threads: int) -> None:
        self.c.omp_set_num_threads(threads)

    def make(self, function: str, *arguments: Any) -> c_void_p:
        made = c_void_p()
        if getattr(self.c, "dnnl_" + function)(byref(made), *arguments) != 0:
            raise NotImplementedError(function)
        return made

    def describe(self, array: Array, name: str, any_format: bool = False) -> c_void_p:
        array = array[0] if len(array) == 1 else array
        start = (array.ndim, (c_int64 * 12)(*array.shape), self.TYPES[name])
        if any_format:
            return self.make("memory_desc_create_with_tag", *start, self.ANY_FORMAT)
        strides = (c_int64 * 12)(*(stride // array.itemsize for stride in array.strides))
        return self.make("memory_desc_create_with_strides", *start, strides)

    def call(self, primitive: c_void_p, operands: dict[int, tuple[c_void_p, Array]]) -> Call:
        pairs = [
            (role, self.make("memory_create", layout, self.engine, c_void_p(address(array))).value)
            for role, (layout, array) in operands.items()
        ]
        execute = self.c.dnnl_primitive_execute
        return (execute, primitive.value, self.stream.value, len(pairs), np.array(pairs, np.uint64))

    def reordered(self, b: Array, plain: c_void_p, best: c_void_p) -> Array:
        packed = aligned((self.c.dnnl_memory_desc_get_size(best),), np.uint8)
        plan = self.make(
            "reorder_primitive_desc_create", plain, self.engine, best, self.engine, None
        )
        operands = {self.SOURCE: (plain, b), self.DESTINATION: (best, packed)}
        execute, *arguments = self.call(self.make("primitive_create", plan), operands)
        execute(*(c_void_p(address(argument)) for argument in arguments))
        return packed

    def contender(self, problem: Problem) -> Contender | None:
        if problem.types[0] not in self.TYPES:
            return None
        packs = problem.shape.b_layout == "packed"
        b = problem.as_kn(problem.stored_b)
        a, out = (
            self.describe(problem.a, problem.types[0]),
            self.describe(problem.out, problem.types[2]),
        )
        wanted = self.describe(b, problem.types[1], any_format=packs)
        try:
            plan = self.make(
                "matmul_primitive_desc_create", self.engine, a, wanted, None, out, None
            )
        except NotImplementedError:
            return None
        name = c_char_p()
        self.c.dnnl_primitive_desc_query(plan, self.QUERY_IMPLEMENTATION, 0, byref(name))
        kernel = (name.value or b"").decode()
        if kernel.startswith("ref"):
            return None

        layout = c_void_p(self.c.dnnl_primitive_desc_query_md(plan, self.QUERY_WEIGHTS, 0))
        plain = self.describe(b, problem.types[1])
        copies = problem.rotation(self.reordered(b, plain, layout) if packs else problem.stored_b)
        primitive = self.make("primitive_create", plan)
        fixed = {self.SOURCE: (a, problem.a), self.DESTINATION: (out, problem.out)}
        steps = [[self.call(primitive, {**fixed, self.WEIGHTS: (layout, copy)})] for copy in copies]
        return Contender("oneDNN", steps, kernel, copies)


Peer = Blas | Libxsmm | OneDnn


def load_peers(folder: Path, target: str) -> list[Peer]:
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "OPENBLAS_NUM_THREADS"):
        os.environ.pop(name, None)
    if target == "x86-avx2":
        os.environ.update(ONEDNN_MAX_CPU_ISA="AVX2", OPENBLAS_CORETYPE="Haswell")
        os.environ.update(
            BLIS_ARCH_TYPE="haswell", LIBXSMM_TARGET="hsw", MKL_ENABLE_INSTRUCTIONS="AVX2"
        )
    elif target.startswith("x86-avx512"):
        # On a CPU that it does not know, such as Zen 5, BLIS would run plain C.
        os.environ.update(BLIS_ARCH_TYPE="skx")
    return [OneDnn(folder), OpenBlas(folder), Mkl(), Blis(folder), Libxsmm(folder)]

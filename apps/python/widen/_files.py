import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from widen import _core
from widen._arrays import Blocks
from widen._lazy import lazy
from widen._types import NAMES, dtype_of, is_block


class TensorFile(Mapping[str, Any]):
    """The tensors of a file, by name. Each lookup reads one, and gives a read-only array."""

    def __init__(self, path: str | os.PathLike[str], mmap: bool = False) -> None:
        self.path, self.mmap = Path(path).absolute(), bool(mmap)
        # This raises Python's own error for a file that cannot be opened.
        self.path.open("rb").close()
        self._file = lazy("widen._tools").OpenFile(self.path, self.mmap)
        names = (name.decode(errors="surrogateescape") for name in self._file.names())
        self._places = {name: place for place, name in enumerate(names)}

    def __getitem__(self, name: str) -> Any:
        memory, code, shape, strides, own = self._file.read(self._places[name])
        if not is_block(code):
            dtype = np.dtype(own or dtype_of(code))
            steps = [stride * dtype.itemsize for stride in strides]
            return np.ndarray(shape, dtype, memory, strides=steps if memory.size else None)
        _, weights, size = _core.TYPES[NAMES[code]]
        return Blocks(memory.reshape(*shape[:-1], shape[-1] // weights * size), NAMES[code])

    def __contains__(self, name: object) -> bool:
        return name in self._places

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)

    def __reduce__(self) -> tuple[Any, ...]:
        return TensorFile, (self.path, self.mmap)

    def __repr__(self) -> str:
        return f"TensorFile({str(self.path)!r}, {len(self)} tensors)"


def load(path: str | os.PathLike[str], *, mmap: bool = False) -> TensorFile:
    """Opens a GGUF, safetensors or .npz file, a safetensors index, or any part of a split GGUF.

    A tensor is a NumPy array, or `Blocks` if it is in a block format. A linear layer is [N, K].
    Raw bytes, as which .npz holds fp8, have the dtype V1; view them as their type.

    Each tensor is copied when it is looked up, and no longer depends on the file. Once a file has
    been rewritten, a lookup gives the old tensor or raises ValueError. With `mmap`, tensors are
    views of the file, which must then stay as it is for as long as they are used.

    >>> w = widen.load("model.gguf")["blk.0.ffn_up.weight"]  # doctest: +SKIP
    >>> widen.matmul(x, widen.pack(w.T), quantize_a=True)  # doctest: +SKIP
    """
    return TensorFile(path, mmap)

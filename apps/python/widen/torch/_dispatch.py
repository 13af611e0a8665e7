"""Puts Widen's operations into PyTorch's dispatcher, under a key that a block turns on.

That is how autocast works. Exact operations and composites fall through the key in C++, while the
steps of a composite meet it again. A TorchDispatchMode or a TorchFunctionMode would call Python for
every view as well, which makes a small model half as fast.
"""

import functools
import operator
from collections.abc import Callable, Iterator
from typing import Any

import torch

from widen.torch._exact import falls_through
from widen.torch._kernels import Routes, block

# The one key above autograd that PyTorch leaves free.
_NAME = "TESTING_ONLY_GenericMode"
KEY = torch._C._parse_dispatch_key(_NAME)
_ONLY_KEY = torch._C.DispatchKeySet(KEY)
_AUTOCAST = torch._C._parse_dispatch_key("AutocastCPU")
# Those of a call on dense tensors in the host's memory, and on absent ones. Others mark a device, a
# subclass or a pending sign.
_PLAIN = functools.reduce(
    operator.or_,
    (
        torch._C.DispatchKeySet(torch._C._parse_dispatch_key(name)).raw_repr()
        for name in (
            _NAME,
            "CPU",
            "AutogradCPU",
            "AutogradOther",
            "ADInplaceOrView",
            "BackendSelect",
        )
    ),
)
# Registrations last as long as these do.
_LIBRARIES: dict[str, torch.library.Library] = {}


def in_pytorch(op: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    with torch._C._ExcludeDispatchKeyGuard(_ONLY_KEY):
        return op(*args, **kwargs)


def _tensors(given: Any) -> Iterator[torch.Tensor]:
    if isinstance(given, torch.Tensor):
        yield given
    elif isinstance(given, (list, tuple)):
        for each in given:
            yield from _tensors(each)


def _refuse_floats(op: Any, given: Any) -> None:
    floats = [x for x in _tensors(given) if x.is_floating_point() or x.is_complex()]
    if block.strict and any(not x.is_meta for x in floats):
        kinds = ", ".join(f"{x.type()}{list(x.shape)}" for x in floats[:4])
        raise NotImplementedError(
            f"widen.torch cannot keep the bits of {op} with these arguments ({kinds}); "
            "run it outside the block, or let it through with strict=False"
        )


def unrouted(op: Any, /, *args: Any, **kwargs: Any) -> Any:
    _refuse_floats(op, (args, *kwargs.values()))
    result = in_pytorch(op, *args, **kwargs)
    _refuse_floats(op, result)
    return result


def _refuse_gradients(op: Any, given: Any) -> None:
    is_forward = torch.autograd.forward_ad._current_level >= 0
    if is_forward or any(x.requires_grad for x in _tensors(given)):
        raise RuntimeError(
            f"{op} would need a gradient, but widen.torch is for inference; use torch.no_grad()"
        )


def _kernel(op: Any, route: Callable[..., Any]) -> Callable[..., Any]:
    """A route returns NotImplemented for what it does not cover, such as integers."""

    def kernel(keys: Any, /, *args: Any, **kwargs: Any) -> Any:
        if keys.raw_repr() & ~_PLAIN:
            if keys.has(_AUTOCAST):  # it converts the arguments, and calls again
                return op.redispatch(keys - _ONLY_KEY, *args, **kwargs)
            return unrouted(op, *args, **kwargs)
        if torch.is_grad_enabled():
            _refuse_gradients(op, (args, *kwargs.values()))
        result = route(*args, **kwargs)
        return unrouted(op, *args, **kwargs) if result is NotImplemented else result

    return kernel


def _store(op: Any, result: Any, target: torch.Tensor, may_resize: bool) -> Any:
    if result is NotImplemented:
        return result
    fits = may_resize or result.shape == target.shape
    if not fits or not torch.can_cast(result.dtype, target.dtype):
        raise RuntimeError(
            f"{op} gives {result.type()}{list(result.shape)}, "
            f"which {target.type()}{list(target.shape)} cannot hold"
        )
    return (target if result.shape == target.shape else target.resize_(result.shape)).copy_(result)


def overload(name: str) -> Any:
    """By a name such as "sum.dim_IntList", or "sum" for the default one."""
    base, _, which = name.partition(".")
    return getattr(getattr(torch.ops.aten, base), which or "default")


def _overloads(name: str) -> list[Any]:
    packet = getattr(torch.ops.aten, name, None)
    found = [getattr(packet, each) for each in packet.overloads()] if packet is not None else []
    return [op for op in found if torch._C._dispatch_has_kernel(op.name())]


def _forms(name: str, route: Callable[..., Any]) -> Iterator[tuple[Any, Callable[..., Any]]]:
    """An overload, and those that write it in place or to `out`."""

    def inputs(op: Any) -> list[Any]:
        return [each.type for each in op._schema.arguments if not each.is_out]

    def in_place(op: Any, /, *args: Any, **kwargs: Any) -> Any:
        return _store(op, route(*args, **kwargs), args[0], may_resize=False)

    def to_out(op: Any, /, *args: Any, out: torch.Tensor, **kwargs: Any) -> Any:
        return _store(op, route(*args, **kwargs), out, may_resize=True)

    plain, base = overload(name), name.partition(".")[0]
    yield plain, route
    for op in _overloads(base):
        if inputs(op) == inputs(plain) and op._schema.arguments[-1].name == "out":
            yield op, functools.partial(to_out, op)
    for op in _overloads(f"{base}_"):
        if inputs(op) == inputs(plain):
            yield op, functools.partial(in_place, op)


def install(routes: Routes, guards: Routes) -> None:
    """A guard gets the operation with its arguments, and mostly runs it in PyTorch."""

    def library(space: str) -> torch.library.Library:
        if space not in _LIBRARIES:
            _LIBRARIES[space] = torch.library.Library(space, "IMPL")
        return _LIBRARIES[space]

    library("_").fallback(unrouted, _NAME)
    rest = set(torch._C._dispatch_get_all_op_names())
    for name, whole in routes.items():
        for op, route in _forms(name, whole):
            library("aten").impl(op, _kernel(op, route), _NAME, with_keyset=True)
            rest.remove(op.name())
    for name, guard in guards.items():
        op = overload(name)
        library("aten").impl(op, functools.partial(guard, op), _NAME)
        rest.remove(op.name())
    for name in filter(falls_through, rest):
        library(name.partition("::")[0]).impl(name, torch.library.fallthrough_kernel, _NAME)

"""The operations that stay in PyTorch."""

import torch

_VIEWS = """
    alias as_strided detach diagonal expand lift lift_fresh permute select slice split
    split_with_sizes squeeze t transpose unbind unfold unsafe_split unsafe_split_with_sizes
    unsqueeze view _conj _neg_view _reshape_alias _unsafe_view
"""
_MAKERS = """
    arange empty empty_like empty_permuted empty_strided eye fill full full_like linspace new_empty
    new_empty_strided new_full new_ones new_zeros ones ones_like resize resize_as scalar_tensor set
    rand rand_like zero zeros zeros_like
"""
_MOVES = """
    cat channel_shuffle clone constant_pad_nd copy diag_embed embedding flip gather im2col index
    index_copy index_fill index_put index_select lift_fresh_copy masked_fill masked_scatter
    masked_select pixel_shuffle pixel_unshuffle reflection_pad1d reflection_pad2d repeat
    replication_pad1d replication_pad2d roll scatter select_scatter slice_scatter stack take
    tril triu upsample_nearest1d upsample_nearest2d where _local_scalar_dense _to_copy _unsafe_index
"""
_COMPARISONS = """
    all any argmax argmin bucketize count_nonzero eq equal ge gt histc is_pinned is_same_size isin
    isinf isnan isneginf isposinf le logical_and logical_not logical_or logical_xor lt max
    max_pool2d_with_indices min ne nonzero searchsorted signbit sort threshold topk
    _assert_async _assert_tensor_metadata _is_all_true _is_any_true
"""
# IEEE 754 says how these round.
_ROUNDED = "abs ceil copysign div floor mul neg reciprocal round sgn sign trunc"
# Their kernels only call other operations, which are dispatched in turn.
_WRAPPERS = "add hardtanh rsub sub _grouped_mm _safe_softmax"

_NAMES = set(f"{_VIEWS} {_MAKERS} {_MOVES} {_COMPARISONS} {_ROUNDED} {_WRAPPERS}".split())
# Overloads that take more steps.
_INEXACT = ("reduce", "mode", "decimals")


def falls_through(operation: str) -> bool:
    """It takes a name such as "aten::mul_.Tensor". A composite falls through to its steps."""
    name, _, overload = operation.partition(".")
    space, _, base = name.partition("::")
    if space == "aten" and base.removesuffix("_") in _NAMES:
        return not any(word in overload for word in _INEXACT)
    has_kernel = torch._C._dispatch_has_kernel_for_dispatch_key
    is_composite = has_kernel(operation, "CompositeImplicitAutograd")
    # PyTorch writes its decompositions in prims. Those of FBGEMM only claim to be composites.
    has_steps = space == "prims" or (is_composite and not base.startswith("fbgemm"))
    return has_steps and not has_kernel(operation, "CPU")

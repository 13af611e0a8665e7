"""The PTX emulator finds each fault that it is trusted to find."""

import ctypes
import os

import pytest

EMULATOR = ctypes.CDLL(os.environ["STAND_IN"] + "/libcuda.so.1")
EMULATOR.emulator_allocate.restype = ctypes.c_void_p
# Two threads swap their numbers through shared memory.
SWAP = """.entry swap(.param .u64 out)
{
mov.u32 %r1, %tid.x; mul.wide.u32 %own, %r1, 4; xor.b64 %other, %own, 4;
st.shared.b32 block_memory[%own], %r1;
bar.sync 0;
ld.shared.b32 %r2, block_memory[%other];
ld.param.b64 %to, [out]; add.s64 %to, %to, %own;
st.global.b32 [%to], %r2;
$END: ret;
}"""
MMA = "mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 {a,a,a,a}, {a,a,a,a}, {a,a}, {a,a,a,a};"
TEXTS = []  # the emulator knows a kernel by its address


def launch(ptx, shared=8):
    TEXTS.append(ptx.encode())
    out = ctypes.c_void_p(EMULATOR.emulator_allocate(8))
    three = ctypes.c_uint * 3
    parameters = ctypes.pointer(ctypes.pointer(out))
    status = EMULATOR.emulator_launch(TEXTS[-1], three(1, 1, 1), three(2, 1, 1), shared, parameters)
    return status, list((ctypes.c_int32 * 2).from_address(out.value))


def test_a_sound_kernel_runs():
    assert launch(SWAP) == (0, [1, 0])


@pytest.mark.parametrize(("apart", "passes"), [(4, 2), (128, 4)])
def test_threads_in_one_bank_take_turns(apart, passes, capfd, monkeypatch):
    monkeypatch.setenv("STAND_IN_COUNTS_PASSES", "1")
    spread = SWAP.replace("block_memory[%own]", "block_memory[%far]").replace(
        "xor.b64 %other, %own, 4", f"mul.wide.u32 %far, %r1, {apart}; xor.b64 %other, %far, {apart}"
    )
    assert launch(spread, 256) == (0, [1, 0])
    assert capfd.readouterr().err == f"{passes} passes, of at least 2\n"


@pytest.mark.parametrize(
    ("right", "wrong", "fault"),
    [
        ("bar.sync 0;", "", "a race in shared memory"),
        ("bar.sync", "setp.eq.b32 %p, %r1, 0; @%p bra $END; bar.sync", "not all threads reach"),
        ("block_memory[%own]", "[%own]", "outside the block's shared memory"),
        ("[%to]", "[%to+4]", "outside all device memory"),
        ("[%to]", "[%to+2]", "misaligned"),
        ("ret;", MMA + "ret;", "only part of a warp"),
        ("xor.b64", "mul.f64", "unknown instruction"),
    ],
)
def test_a_fault_is_named(right, wrong, fault, capfd):
    assert launch(SWAP.replace(right, wrong))[0] != 0
    assert fault in capfd.readouterr().err

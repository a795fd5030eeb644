"""Two vector operations that numba would not find by itself. LLVM adapts them to any processor."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 64
_BYTES, _COUNTS, _BITS = (ir.VectorType(ir.IntType(width), LANES) for width in (8, 32, 1))


def _data(context: Any, builder: Any, signature: Any, arguments: Any, at: int) -> Any:
    return context.make_array(signature.args[at])(context, builder, arguments[at]).data


@intrinsic
def differing(typer: Any, keys: Any, value: Any) -> Any:
    """A bit for each of the first 64 uint32 keys: whether it differs from the value."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = builder.bitcast(
            _data(context, builder, signature, arguments, 0), _COUNTS.as_pointer()
        )
        zeros = ir.Constant(_COUNTS, None)
        first = builder.insert_element(zeros, arguments[1], ir.IntType(32)(0))
        everywhere = builder.shuffle_vector(first, zeros, zeros)
        bits = builder.icmp_unsigned("!=", builder.load(address, align=4), everywhere)
        return builder.bitcast(bits, ir.IntType(LANES))

    return types.uint64(keys, types.uint32), generate


@intrinsic
def add_bits(typer: Any, lanes: Any, words: Any, stride: Any, rows: Any, n: Any) -> Any:
    """Add bit b of `words[row * stride]` to the uint32 `lanes[b]`, for n rows: at most 255."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        lanes, words, rows = (_data(context, builder, signature, arguments, at) for at in (0, 1, 3))
        total = cgutils.alloca_once_value(builder, ir.Constant(_BYTES, None))
        with cgutils.for_range(builder, arguments[4]) as loop:
            row = builder.zext(builder.load(builder.gep(rows, [loop.index])), ir.IntType(64))
            word = builder.load(builder.gep(words, [builder.mul(row, arguments[2])]))
            bits = builder.zext(builder.bitcast(word, _BITS), _BYTES)
            builder.store(builder.add(builder.load(total), bits), total)
        address = builder.bitcast(lanes, _COUNTS.as_pointer())
        widened = builder.zext(builder.load(total), _COUNTS)
        builder.store(builder.add(builder.load(address, align=4), widened), address, align=4)

    return types.void(lanes, words, types.int64, rows, types.int64), generate

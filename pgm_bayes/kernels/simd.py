"""Vector operations that numba would not find by itself. LLVM adapts them to any processor."""

from collections.abc import Sequence

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.extending import intrinsic

from pgm_bayes.kernels.compiling.addresses import Intrinsic

LANES, WORDS = 64, 8
_CODES, _WORDS = ir.VectorType(ir.IntType(16), LANES), ir.VectorType(ir.IntType(64), WORDS)
_BYTES, _COUNTS, _BITS = (ir.VectorType(ir.IntType(width), LANES) for width in (8, 32, 1))
_OCTET, _EIGHT = (ir.VectorType(ir.IntType(width), 8) for width in (8, 32))
# For each byte, the places of its set bits, and then of the others.
_PLACES = bytes(
    place for mask in range(256) for place in sorted(range(8), key=lambda bit: not mask >> bit & 1)
)


def _data(
    context: BaseContext,
    builder: ir.IRBuilder,
    signature: Signature,
    arguments: Sequence[ir.Value],
    position: int,
) -> ir.Value:
    """The address of the first element of an array argument."""
    return context.make_array(signature.args[position])(context, builder, arguments[position]).data


@intrinsic
def pick(
    typer: object, keys: types.Type, value: types.Type, first: types.Type, out: types.Type
) -> Intrinsic:
    """List in `out` the places, from `first`, of those of 64 uint32 keys that differ from the value.

    Gives their number. Eight keys are compared at once, and a table turns the result into places.
    """

    def generate(
        context: BaseContext,
        builder: ir.IRBuilder,
        signature: Signature,
        arguments: Sequence[ir.Value],
    ) -> ir.Value:
        keys, out = (_data(context, builder, signature, arguments, position) for position in (0, 3))

        def vector_at(array: ir.Value, index: ir.Value) -> ir.Value:
            return builder.bitcast(builder.gep(array, [index]), _EIGHT.as_pointer())

        table = context.insert_const_bytes(builder.module, _PLACES)
        table = builder.bitcast(table, _OCTET.as_pointer())
        zeros = ir.Constant(_EIGHT, None)
        word = ir.IntType(64)
        value, first = (
            builder.shuffle_vector(builder.insert_element(zeros, scalar, word(0)), zeros, zeros)
            for scalar in arguments[1:3]
        )
        n = word(0)
        for start in range(0, LANES, 8):
            eight = builder.load(vector_at(keys, word(start)), align=4)
            differs = builder.icmp_unsigned("!=", eight, value)
            mask = builder.zext(builder.bitcast(differs, ir.IntType(8)), word)
            places = builder.zext(builder.load(builder.gep(table, [mask]), align=1), _EIGHT)
            places = builder.add(places, builder.add(first, ir.Constant(_EIGHT, [start] * 8)))
            builder.store(places, vector_at(out, n), align=4)
            n = builder.add(n, builder.ctpop(mask))
        return n

    return types.uint64(keys, types.uint32, types.uint32, out), generate


@intrinsic
def add_bits(
    typer: object,
    lanes: types.Type,
    words: types.Type,
    stride: types.Type,
    rows: types.Type,
    n: types.Type,
) -> Intrinsic:
    """Add bit b of `words[row * stride]` to the uint32 `lanes[b]`, for n rows: at most 255."""

    def generate(
        context: BaseContext,
        builder: ir.IRBuilder,
        signature: Signature,
        arguments: Sequence[ir.Value],
    ) -> None:
        lanes, words, rows = (
            _data(context, builder, signature, arguments, position) for position in (0, 1, 3)
        )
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


@intrinsic
def equal_bits(typer: object, codes: types.Type, value: types.Type) -> Intrinsic:
    """A word with a bit for each of 64 uint16 codes that equals the value."""

    def generate(
        context: BaseContext,
        builder: ir.IRBuilder,
        signature: Signature,
        arguments: Sequence[ir.Value],
    ) -> ir.Value:
        address = builder.bitcast(
            _data(context, builder, signature, arguments, 0), _CODES.as_pointer()
        )
        first = builder.insert_element(ir.Constant(_CODES, None), arguments[1], ir.IntType(32)(0))
        values = builder.shuffle_vector(first, first, ir.Constant(_COUNTS, None))
        same = builder.icmp_unsigned("==", builder.load(address, align=2), values)
        return builder.bitcast(same, ir.IntType(64))

    return types.uint64(codes, types.uint16), generate


@intrinsic
def common_bits(
    typer: object, first: types.Type, second: types.Type, n_words: types.Type
) -> Intrinsic:
    """The number of bits that two arrays of words both have. `n_words` is a multiple of `WORDS`."""

    def generate(
        context: BaseContext,
        builder: ir.IRBuilder,
        signature: Signature,
        arguments: Sequence[ir.Value],
    ) -> ir.Value:
        word = ir.IntType(64)
        arrays = [
            builder.bitcast(
                _data(context, builder, signature, arguments, position), _WORDS.as_pointer()
            )
            for position in (0, 1)
        ]

        def llvm(name: str, result: ir.Type) -> ir.Function:
            kind = ir.FunctionType(result, [_WORDS])
            return cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WORDS}i64")

        total = cgutils.alloca_once_value(builder, ir.Constant(_WORDS, None))
        with cgutils.for_range(builder, builder.udiv(arguments[2], word(WORDS))) as loop:
            a, b = (builder.load(builder.gep(array, [loop.index]), align=8) for array in arrays)
            counts = builder.call(llvm("ctpop", _WORDS), [builder.and_(a, b)])
            builder.store(builder.add(builder.load(total), counts), total)
        return builder.call(llvm("vector.reduce.add", word), [builder.load(total)])

    return types.int64(first, second, types.int64), generate


@intrinsic
def lowest_bit(typer: object, word: types.Type) -> Intrinsic:
    """The place of the lowest set bit of a word that is not zero."""

    def generate(
        context: BaseContext,
        builder: ir.IRBuilder,
        signature: Signature,
        arguments: Sequence[ir.Value],
    ) -> ir.Value:
        return builder.cttz(arguments[0], ir.IntType(1)(0))

    return types.int64(types.uint64), generate

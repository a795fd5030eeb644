"""Calling a kernel by its address. The caller then holds no copy of it, and so compiles much sooner."""

from collections.abc import Callable, Sequence

import numba
from llvmlite import ir
from numba import types
from numba._dispatcher import compute_fingerprint
from numba.core.base import BaseContext
from numba.core.dispatcher import Dispatcher
from numba.core.typing import Signature
from numba.extending import intrinsic

# What an intrinsic gives numba: its signature, and a function that writes its instructions.
Intrinsic = tuple[Signature, Callable[..., ir.Value | None]]
# By kernel and the fingerprint of its arguments' types, which is many times quicker to get than they.
_addresses: dict[tuple[Dispatcher, bytes], int] = {}


def address_of(compiled: Dispatcher, *arguments: object) -> int:
    """The address of a kernel that returns nothing, as compiled for arguments like these."""
    key = compiled, compute_fingerprint(arguments)
    if key not in _addresses:
        signature = tuple(map(numba.typeof, arguments))
        if signature not in compiled.overloads:
            compiled.compile(signature)
        result = compiled.overloads[signature]
        _addresses[key] = int(result.library.get_pointer_to_function(result.fndesc.llvm_func_name))
    return _addresses[key]


@intrinsic
def call_at(typer: object, address: types.Type, arguments: types.Type) -> Intrinsic:
    """Call a kernel with a tuple of arguments. They must have the types that `address_of` was given."""

    def generate(
        context: BaseContext,
        builder: ir.IRBuilder,
        signature: Signature,
        values: Sequence[ir.Value],
    ) -> None:
        kinds = tuple(arguments)
        function_type = context.call_conv.get_function_type(types.none, kinds)
        function = builder.inttoptr(values[0], function_type.as_pointer())
        parts = [builder.extract_value(values[1], index) for index in range(len(kinds))]
        context.call_conv.call_function(builder, function, types.none, kinds, parts)

    return types.void(types.int64, arguments), generate

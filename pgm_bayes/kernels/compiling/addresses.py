"""Calling a kernel by its address. The caller then holds no copy of it, and so compiles much sooner."""

from typing import Any

import numba
from numba import types
from numba.extending import intrinsic


def address_of(compiled: Any, *arguments: Any) -> int:
    """The address of a kernel that returns nothing, as compiled for arguments like these."""
    signature = tuple(map(numba.typeof, arguments))
    if signature not in compiled.overloads:
        compiled.compile(signature)
    result = compiled.overloads[signature]
    return int(result.library.get_pointer_to_function(result.fndesc.llvm_func_name))


@intrinsic
def call_at(typer: Any, address: Any, arguments: Any) -> Any:
    """Call a kernel with a tuple of arguments. They must have the types that `address_of` was given."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        kinds = tuple(arguments)
        function_type = context.call_conv.get_function_type(types.none, kinds)
        function = builder.inttoptr(values[0], function_type.as_pointer())
        parts = [builder.extract_value(values[1], at) for at in range(len(kinds))]
        context.call_conv.call_function(builder, function, types.none, kinds, parts)

    return types.void(types.int64, arguments), generate

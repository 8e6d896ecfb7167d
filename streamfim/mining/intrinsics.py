"""Single machine instructions that Numba does not offer, for use inside kernels.

The public names, and what each does, are at the end. Each private function before them is in the form that
Numba's `intrinsic` takes: it returns a signature, and a function that emits the LLVM code.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


def _element_address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Emit the address of an element, given an array and an index as the first two arguments."""
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(array.data, [arguments[1]])


def _popcount(typing_context: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.uint64), emit


def _fetch_add(typing_context: Any, array: Any, index: Any, amount: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _element_address(context, builder, signature, arguments)
        return builder.atomic_rmw("add", address, arguments[2], "monotonic")

    return types.int64(array, types.int64, types.int64), emit


def _prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.bitcast(_element_address(context, builder, signature, arguments), cgutils.voidptr_t)
        function_type = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = builder.module.declare_intrinsic("llvm.prefetch", [cgutils.voidptr_t], function_type)
        for_reading = cgutils.int32_t(0)
        highest_locality = cgutils.int32_t(3)
        data_cache = cgutils.int32_t(1)
        builder.call(function, [address, for_reading, highest_locality, data_cache])

    return types.void(array, types.int64), emit


def _load_word(typing_context: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _element_address(context, builder, signature, arguments)
        word_address = builder.bitcast(address, ir.IntType(64).as_pointer())
        return builder.load(word_address, align=1)

    return types.uint64(array, types.int64), emit


def _unsigned(typing_context: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return arguments[0]

    return types.uint64(types.int64), emit


# A constant as a plain integer. Numba would otherwise compile each helper a second time, for that literal.
variable: Callable[[int], Any] = np.int64
# The number of set bits in a uint64.
popcount: Callable[[Any], int] = intrinsic(_popcount)
# Add to an element of an int64 array that other threads share, and return what it held.
fetch_add: Callable[[Any, int, int], int] = intrinsic(_fetch_add)
# Start loading an element that will be read soon.
prefetch: Callable[[Any, int], None] = intrinsic(_prefetch)
# Eight bytes of a uint8 array from any position, as a little-endian uint64.
load_word: Callable[[Any, int], Any] = intrinsic(_load_word)
# The same number as a uint64. As an index it spares Numba's test for counting from the end.
unsigned: Callable[[Any], Any] = intrinsic(_unsigned)

"""Single machine instructions that Numba has no word for."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(array.data, [arguments[1]])


def _popcount(typing: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda context, builder, signature, values: builder.ctpop(values[0])


def _fetch_add(typing: Any, array: Any, index: Any, amount: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.atomic_rmw("add", _address(context, builder, signature, values), values[2], "monotonic")

    return types.int64(array, types.int64, types.int64), emit


def _prefetch(typing: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = builder.bitcast(_address(context, builder, signature, values), cgutils.voidptr_t)
        shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = builder.module.declare_intrinsic("llvm.prefetch", [cgutils.voidptr_t], shape)
        read, keep_close, data_cache = map(cgutils.int32_t, (0, 3, 1))
        builder.call(function, [address, read, keep_close, data_cache])

    return types.void(array, types.int64), emit


def _load_word(typing: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature, values)
        return builder.load(builder.bitcast(address, ir.IntType(64).as_pointer()), align=1)

    return types.uint64(array, types.int64), emit


def _unsigned(typing: Any, value: Any) -> Any:
    return types.uint64(types.int64), lambda context, builder, signature, values: values[0]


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

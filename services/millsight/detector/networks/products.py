"""The matrix product behind the networks, which reads its left side through index tables.

With the right tables it is a convolution with no copying, or a convolution's gradient. It is
written with explicit vectors: for matrices this small it is several times as fast as BLAS.

Training multiplies floats. Detection multiplies 16-bit whole numbers, which is twice as fast:
a tap then stands for two values in a row, and each int32 of `weights` holds the weights of both.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, register_jitable
from numpy.typing import NDArray

from millsight.vision.kernels import subroutine

LANES = 16
"""The right side's width must be a multiple of this."""
SPARE_ITEMS = 32
WEIGHT_BITS = 12
"""A whole-number weight has so many binary places. Outputs have as many as the values."""

_WIDE_REGISTERS = "+avx512f" in get_host_cpu_features()
# Tiles of rows by vectors that fill the processor's registers and no more.
_NARROW_ROWS = 8 if _WIDE_REGISTERS else 4
_WIDE_ROWS, _WIDE_VECTORS = (6, 2) if _WIDE_REGISTERS else (4, 1)
_index, _int32, _int16 = ir.IntType(64), ir.IntType(32), ir.IntType(16)


def _vector(element: Any, length: int = LANES) -> Any:
    return ir.VectorType(element, length)


def _spread(builder: Any, scalar: Any) -> Any:
    single = builder.insert_element(_vector(scalar.type)(None), scalar, _index(0))
    return builder.shuffle_vector(single, single, _vector(_int32)(None))


def _add_product(builder: Any, total: Any, left: Any, right: Any) -> Any:
    if total.type.element != _int32:
        return builder.fadd(total, builder.fmul(left, right, flags=["fast"]), flags=["fast"])
    # LLVM makes one instruction of all this, where the processor has it.
    left, right = (
        builder.sext(builder.bitcast(side, _vector(_int16, 2 * LANES)), _vector(_int32, 2 * LANES))
        for side in (left, right)
    )
    products = builder.mul(left, right)
    even, odd = (
        builder.shuffle_vector(products, products, _vector(_int32)([*range(first, 2 * LANES, 2)]))
        for first in (0, 1)
    )
    return builder.add(total, builder.add(even, odd))


def _finish(builder: Any, total: Any, rectify: Any) -> Any:
    """A sum as it is stored: stopped at zero if asked, and a whole one brought back to 16 bits."""
    zero = total.type(None)
    if total.type.element != _int32:
        rectified = builder.select(builder.fcmp_ordered(">", total, zero), total, zero)
        return builder.select(rectify, rectified, total)
    total = builder.ashr(total, total.type(WEIGHT_BITS))
    least, most = builder.select(rectify, zero, total.type(-(2**15))), total.type(2**15 - 1)
    total = builder.select(builder.icmp_signed(">", total, least), total, least)
    total = builder.select(builder.icmp_signed("<", total, most), total, most)
    return builder.trunc(total, _vector(_int16))


def _tile_product(tile_rows: int, tile_vectors: int) -> Any:
    """An operation that computes one tile of `multiply`, with its sums held in registers."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        operands, rectify, first_row, first_column = arguments
        values, starts, taps, weights, biases, out = (
            context.make_array(kind)(context, builder, builder.extract_value(operands, place))
            for place, kind in enumerate(signature.args[0])
        )

        def vectors_at(array: Any, row: Any) -> list[Any]:
            start = builder.add(builder.mul(row, biases.nitems), first_column)
            pointer = _vector(array.data.type.pointee).as_pointer()
            return [
                builder.bitcast(builder.gep(array.data, [builder.add(start, _index(v))]), pointer)
                for v in range(0, tile_vectors * LANES, LANES)
            ]

        def item(pointer: Any, index: Any) -> Any:
            return builder.load(builder.gep(pointer, [index]))

        # A tile that hangs over the last row computes that row again.
        last = builder.sub(starts.nitems, _index(1))
        rows = [builder.add(first_row, _index(r)) for r in range(tile_rows)]
        rows = [builder.select(builder.icmp_signed("<", row, last), row, last) for row in rows]
        sources = [builder.gep(values.data, [item(starts.data, row)]) for row in rows]
        initial = [builder.load(at, align=4) for at in vectors_at(biases, _index(0))]
        sums = [[cgutils.alloca_once_value(builder, bias) for bias in initial] for _ in rows]
        with cgutils.for_range(builder, taps.nitems) as loop:
            tap = item(taps.data, loop.index)
            factors = [builder.load(at, align=4) for at in vectors_at(weights, loop.index)]
            for source, totals in zip(sources, sums, strict=True):
                at = builder.bitcast(builder.gep(source, [tap]), weights.data.type)
                value = _spread(builder, builder.load(at, align=2))
                for factor, total in zip(factors, totals, strict=True):
                    builder.store(_add_product(builder, builder.load(total), value, factor), total)
        for row, totals in zip(rows, sums, strict=True):
            for at, total in zip(vectors_at(out, row), totals, strict=True):
                builder.store(_finish(builder, builder.load(total), rectify), at, align=2)

    def declare(_: Any, operands: Any, rectify: Any, row: Any, column: Any) -> Any:
        return types.void(operands, types.boolean, types.int64, types.int64), generate

    return intrinsic(declare)


_narrow_tile = _tile_product(_NARROW_ROWS, 1)
_wide_tile = _tile_product(_WIDE_ROWS, _WIDE_VECTORS)


@subroutine
def multiply(
    values: NDArray[Any],
    starts: NDArray[np.int64],
    taps: NDArray[np.int64],
    weights: NDArray[Any],
    biases: NDArray[Any],
    out: NDArray[Any],
    rectify: bool,
) -> None:
    """Row r of `out` is `values.flat[starts[r] + taps] @ weights + biases`, in contiguous arrays.

    `rectify` stops it at zero.
    """
    operands, width = (values, starts, taps, weights, biases, out), len(biases)
    wide = width - width % (_WIDE_VECTORS * LANES)
    for column in range(0, wide, _WIDE_VECTORS * LANES):
        for row in range(0, len(starts), _WIDE_ROWS):
            _wide_tile(operands, rectify, row, column)
    for column in range(wide, width, LANES):
        for row in range(0, len(starts), _NARROW_ROWS):
            _narrow_tile(operands, rectify, row, column)


@register_jitable
def on_cache_line(array: NDArray[Any]) -> NDArray[Any]:
    """Skip under SPARE_ITEMS of it, so that vectors do not straddle lines and load in halves."""
    return array[-np.int64(array.ctypes.data) % 64 // array.itemsize :]

"""The matrix product behind the last check, which reads its left side through index tables.

With the right tables it is a convolution with no copying, or a convolution's gradient. It is
written with explicit vectors: for matrices this small it is several times as fast as BLAS.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic
from numpy.typing import NDArray

from millsight.vision.kernels import kernel

LANES = 16
"""The right side's width must be a multiple of this."""
_WIDE_REGISTERS = "+avx512f" in get_host_cpu_features()
# Tiles of rows by vectors that fill the processor's registers and no more.
_NARROW_ROWS = 8 if _WIDE_REGISTERS else 6
_WIDE_ROWS, _WIDE_VECTORS = 6, 2 if _WIDE_REGISTERS else 1


def _tile_product(tile_rows: int, tile_vectors: int) -> Any:
    """An operation that computes one tile of `multiply`, with its sums held in registers."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        values, starts, taps, weights, biases, out = (
            context.make_array(kind)(context, builder, array)
            for kind, array in zip(signature.args[:6], arguments, strict=False)
        )
        floor, first_row, first_column = arguments[6:]
        index, vector = ir.IntType(64), ir.VectorType(ir.FloatType(), LANES)

        def vectors_at(array: Any, row: Any) -> list[Any]:
            start = builder.add(builder.mul(row, biases.nitems), first_column)
            first = builder.bitcast(builder.gep(array.data, [start]), vector.as_pointer())
            return [builder.gep(first, [index(v)]) for v in range(tile_vectors)]

        def spread(scalar: Any) -> Any:
            single = builder.insert_element(vector(None), scalar, index(0))
            return builder.shuffle_vector(
                single, single, ir.VectorType(ir.IntType(32), LANES)(None)
            )

        # A tile that hangs over the last row computes that row again.
        last = builder.sub(starts.nitems, index(1))
        rows = [builder.add(first_row, index(r)) for r in range(tile_rows)]
        rows = [builder.select(builder.icmp_signed("<", row, last), row, last) for row in rows]
        sources = [
            builder.gep(values.data, [builder.load(builder.gep(starts.data, [row]))])
            for row in rows
        ]
        initial = [builder.load(at, align=4) for at in vectors_at(biases, index(0))]
        sums = [[cgutils.alloca_once_value(builder, bias) for bias in initial] for _ in rows]
        with cgutils.for_range(builder, taps.nitems) as loop:
            tap = builder.load(builder.gep(taps.data, [loop.index]))
            factors = [builder.load(at, align=4) for at in vectors_at(weights, loop.index)]
            for source, totals in zip(sources, sums, strict=True):
                value = spread(builder.load(builder.gep(source, [tap])))
                for factor, total in zip(factors, totals, strict=True):
                    term = builder.fmul(value, factor, flags=["contract"])
                    builder.store(
                        builder.fadd(builder.load(total), term, flags=["contract"]), total
                    )
        floors = spread(floor)
        for row, totals in zip(rows, sums, strict=True):
            for at, total in zip(vectors_at(out, row), totals, strict=True):
                result = builder.load(total)
                above = builder.fcmp_ordered(">", result, floors)
                builder.store(builder.select(above, result, floors), at, align=4)

    def declare(
        _: Any,
        values: Any,
        starts: Any,
        taps: Any,
        weights: Any,
        biases: Any,
        out: Any,
        floor: Any,
        row: Any,
        column: Any,
    ) -> Any:
        arrays = values, starts, taps, weights, biases, out
        return types.void(*arrays, types.float32, types.int64, types.int64), generate

    return intrinsic(declare)


_narrow_tile = _tile_product(_NARROW_ROWS, 1)
_wide_tile = _tile_product(_WIDE_ROWS, _WIDE_VECTORS)


@kernel
def multiply(
    values: NDArray[np.float32],
    starts: NDArray[np.int64],
    taps: NDArray[np.int64],
    weights: NDArray[np.float32],
    biases: NDArray[np.float32],
    rectify: bool,
) -> NDArray[np.float32]:
    """Row r is `values.flat[starts[r] + taps] @ weights + biases`; `rectify` stops it at zero."""
    width = len(biases)
    spare = np.empty(len(starts) * width + LANES, np.float32)
    skip = (-np.int64(spare.ctypes.data) // 4) % LANES  # Whole cache lines are quicker to use.
    out = spare[skip : skip + len(starts) * width]
    floor = np.float32(0 if rectify else -3e38)
    wide = width - width % (_WIDE_VECTORS * LANES)
    for column in range(0, wide, _WIDE_VECTORS * LANES):
        for row in range(0, len(starts), _WIDE_ROWS):
            _wide_tile(values, starts, taps, weights, biases, out, floor, row, column)
    for column in range(wide, width, LANES):
        for row in range(0, len(starts), _NARROW_ROWS):
            _narrow_tile(values, starts, taps, weights, biases, out, floor, row, column)
    return out.reshape(len(starts), width)

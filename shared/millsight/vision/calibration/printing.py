"""Markers and a chessboard as a PDF that prints at true size."""

from collections.abc import Iterable
from math import ceil
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from millsight.errors import UsageError
from millsight.vision.calibration.markers import CELLS, marker_cells

PAPERS_MM = {
    "A4": (210, 297),
    "A3": (297, 420),
    "A2": (420, 594),
    "A1": (594, 841),
    "A0": (841, 1189),
}
CHESSBOARD_SQUARES = (7, 10)
_SQUARE_MM = 24
_PX_PER_MM = 6
_CAPTION_MM = 3.5


def write_markers(path: Path, marker_ids: Iterable[int], side_mm: float) -> str:
    """A page for each marker. Returns the name of the paper that it needs."""
    advice = f"Print at 100%. The black square must measure {side_mm:g} mm."
    pages = [(marker_cells(number), f"Marker {number}. {advice}") for number in marker_ids]
    return _write(path, pages, side_mm / CELLS)


def write_chessboard(path: Path) -> str:
    columns, rows = CHESSBOARD_SQUARES
    squares = (np.indices((rows, columns)).sum(axis=0) % 2 * 255).astype(np.uint8)
    return _write(path, [(squares, f"{rows} x {columns} squares. Keep it flat.")], _SQUARE_MM)


def _write(path: Path, pages: list[tuple[NDArray[np.uint8], str]], cell_mm: float) -> str:
    width_mm = pages[0][0].shape[1] * cell_mm
    paper = next((name for name, size in PAPERS_MM.items() if size[0] >= width_mm), None)
    if paper is None:
        raise UsageError(f"with its margin the marker is {width_mm:g} mm wide, more than A0 paper")
    # The resolution follows from the size, so that a cell is a whole number of dots.
    cell_px = ceil(cell_mm * _PX_PER_MM)
    px_per_mm = cell_px / cell_mm
    page_px = tuple(round(side_mm * px_per_mm) for side_mm in PAPERS_MM[paper])
    font = ImageFont.load_default(_CAPTION_MM * px_per_mm)

    def draw(cells: NDArray[np.uint8], caption: str) -> Image.Image:
        pattern = Image.fromarray(np.kron(cells > 0, np.ones((cell_px, cell_px), bool)))
        page = Image.new("1", (page_px[0], page_px[1]), 1)
        left, top = (page.width - pattern.width) // 2, (page.height - pattern.height) // 2
        page.paste(pattern, (left, top))
        below = (page.width / 2, top + pattern.height + 3 * _CAPTION_MM * px_per_mm)
        ImageDraw.Draw(page).text(below, caption, fill=0, font=font, anchor="mm")
        return page

    first, *others = (draw(*page) for page in pages)
    first.save(path, "PDF", resolution=25.4 * px_per_mm, save_all=True, append_images=others)
    return paper

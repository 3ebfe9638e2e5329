"""Each fast descriptor against scikit-image, or against a plain reading of its definition."""

import cv2
import numpy as np
import pytest
from scipy import ndimage, signal, stats
from skimage import color, feature, filters, segmentation
from tests.species.woods import BOXES, GREY, INNER, PICTURE
from tests.support import species_plain as plain

from millsight.papers.species.descriptors import PAPER, edges, gabor
from millsight.papers.species.method import PaperRecipe
from millsight.species.tiles import Tiles, cut_tiles
from millsight.species.wood import WoodRegion

MIXED = [
    PICTURE[..., 1],
    cv2.cvtColor(PICTURE, cv2.COLOR_BGR2HSV)[..., 1],
    cv2.cvtColor(PICTURE, cv2.COLOR_BGR2Luv)[..., 0],
]


def described(name):
    return PaperRecipe.catalogue[name].describe(Tiles(PICTURE, np.ones_like(GREY), BOXES))


def assert_same_histograms(found, expected, tolerance=0.01):
    """Rounding decides a few exact ties, so a small share of pixels may change bins."""
    assert np.abs(found - np.array(expected)).sum(axis=1).max() < tolerance


def test_the_papers_lengths():
    lengths = [81, 81, 18, 28, 120, 59, 59, 243, 38, 24, 37, 256, 200, 648, 1352]
    assert [descriptor.length for descriptor in PAPER.values()] == lengths


@pytest.mark.parametrize("name", PaperRecipe.catalogue)
@pytest.mark.parametrize("picture", [PICTURE, 0 * PICTURE, 0 * PICTURE + 255])
def test_any_picture_gives_finite_rows_of_the_stated_length(name, picture):
    rows = PaperRecipe.catalogue[name].describe(
        cut_tiles(WoodRegion(picture), 33, 32, 4, overlap=False)
    )
    assert rows.shape == (16, PaperRecipe.catalogue[name].length)
    assert np.isfinite(rows).all()


def test_rgb_moments():
    expected = [plain.grid_moments(PICTURE[box][..., ::-1]) for box in INNER]
    np.testing.assert_allclose(described("rgb"), expected, atol=1e-6)


def test_lab_moments():
    lab = np.round(color.rgb2lab(PICTURE[..., ::-1]) * (2.55, 1, 1) + (0, 128, 128))
    expected = [plain.grid_moments(lab[box]) for box in INNER]
    np.testing.assert_allclose(described("lab"), expected, rtol=0.03, atol=0.15)


def test_mixed_colour_moments():
    def moments(values):
        return [values.mean(), stats.skew(values), stats.kurtosis(values, fisher=False)]

    for found, box in zip(described("mixed-colour"), INNER, strict=True):
        windows = [plane[box].astype(float) for plane in MIXED]
        zones = [zone for w in windows for zone in (w[w <= 200], w[w > 200])]
        expected = [moments(zone) if len(zone) else [0, 0, 0] for zone in zones]
        np.testing.assert_allclose(found, np.ravel(expected), atol=1e-6)


def test_co_occurrence():
    gaps = np.subtract.outer(np.arange(256), np.arange(256))[..., None]
    for found, box in zip(described("glcm"), INNER, strict=True):
        matrix = feature.graycomatrix(GREY[box], [1], np.arange(4) * np.pi / 4, normed=True)
        shares = matrix[:, :, 0]
        energy, contrast, homogeneity, correlation = (
            feature.graycoprops(matrix, name)[0]
            for name in ("energy", "contrast", "homogeneity", "correlation")
        )
        entropy = stats.entropy(shares.reshape(-1, 4), base=2)
        top, third = shares.max(axis=(0, 1)), (shares * gaps**3).sum(axis=(0, 1))
        expected = [energy, contrast, entropy, homogeneity, top, correlation, third]
        np.testing.assert_allclose(found, np.transpose(expected).ravel(), atol=1e-6)


def test_gabor_moments():
    padded, expected = np.pad(GREY - GREY.mean(), 32, "symmetric"), []
    for frequency in gabor.FREQUENCIES:
        for angle in gabor.ANGLES:
            sigma = gabor.SIGMA_CYCLES / frequency
            kernel = filters.gabor_kernel(frequency, angle, sigma_x=sigma, sigma_y=sigma, n_stds=5)
            response = np.abs(signal.fftconvolve(padded, kernel, "same"))[32:-32, 32:-32]
            # The fast moments are those of every second or fourth pixel.
            step = 2 if frequency > 0.13 else 4
            on_grid = (np.indices(GREY.shape) % step == 0).all(axis=0)
            windows = [response[box][on_grid[box]] for box in INNER]
            expected.append([[w.mean(), w.var(), stats.skew(w)] for w in windows])
    found, expected = described("gabor").reshape(2, 40, 3), np.swapaxes(expected, 0, 1)
    np.testing.assert_allclose(found, expected, rtol=0.01, atol=0.01)


def in_skimage_order(shares, points):
    """scikit-image numbers the rotations of a run in the other direction."""
    runs = shares[:, 1:-2].reshape(len(shares), points - 1, points)[..., -np.arange(points)]
    return np.hstack([shares[:, :1], runs.reshape(len(shares), -1), shares[:, -2:]])


@pytest.mark.parametrize(("points", "radius"), [(8, 1), (8, 2), (16, 2)])
def test_local_binary_patterns(points, radius):
    found = in_skimage_order(described(f"lbp-{points}-{radius}"), points)
    assert_same_histograms(found, [plain.lbp(GREY, points, radius, box) for box in INNER])


def test_fourier_features_of_patterns():
    for found, box in zip(described("lbp-hf"), INNER, strict=True):
        shares = plain.lbp(GREY, 8, 1, box)
        spectra = [np.abs(np.fft.fft(shares[1 + 8 * run :][:8]))[:5] for run in range(7)]
        np.testing.assert_allclose(found, [*np.ravel(spectra), *shares[[0, 57, 58]]], atol=0.002)


@pytest.mark.parametrize(("points", "radius"), [(8, 1), (16, 3), (24, 5)])
def test_completed_patterns(points, radius):
    expected = [plain.clbp(GREY, points, radius, box) for box in INNER]
    assert_same_histograms(described(f"clbp-{points}-{radius}"), expected)


def test_fractals():
    def measures(dark):
        for side in (2, 3, 5):
            boxes = np.lib.stride_tricks.sliding_window_view(dark, (side, side))[::side, ::side]
            yield np.log(boxes.sum() / boxes.any(axis=(2, 3)).sum()) / np.log(side)
        masses = signal.convolve2d(dark, np.ones((5, 5)), "valid")
        yield (masses**2).mean() / masses.mean() ** 2
        for turned in (dark, dark[::-1], dark.T, dark.T[::-1]):
            inlet = np.vstack([np.ones_like(turned[:1]), turned])
            flooded = segmentation.flood(inlet, (0, 0), connectivity=1)[1:]
            pressure = np.indices(turned.shape)[0] + 0.5
            yield pressure[flooded].sum() / pressure.sum()

    for found, box in zip(described("fractals"), INNER, strict=True):
        expected = [m for plane in MIXED for m in measures(plane[box] < plane[box].mean())]
        np.testing.assert_allclose(found, expected, atol=1e-9)


def test_edge_histogram():
    dy, dx = (ndimage.sobel(GREY.astype(float), axis) for axis in (0, 1))
    strength, degrees = np.hypot(dx, dy), np.degrees(np.arctan2(dy, dx)).round(6) % 360
    strength[strength < edges.LEAST_GRADIENT] = 0
    expected = []
    for box in INNER:
        sums, _ = np.histogram(degrees[box], 36, (0, 360), weights=strength[box])
        expected.append([*sums / sums.sum(), (strength[box] == 0).mean()])
    assert_same_histograms(described("edges"), expected, 0.002)


def test_local_phase_quantisation():
    y, x = np.mgrid[-1:2, -1:2].reshape(2, 9)
    waves = [
        np.exp(-2j * np.pi * (u * x + v * y) / 3) for u, v in ((1, 0), (0, 1), (1, 1), (1, -1))
    ]
    basis = np.vstack([np.real(waves), np.imag(waves)]) * (1 + 1e-6 * np.arange(8))[:, None]
    covariance = 0.9 ** np.hypot(x - x[:, None], y - y[:, None])
    vectors = np.linalg.svd(basis @ covariance @ basis.T)[0]
    vectors *= np.sign(np.sqrt(np.arange(2, 10)) @ vectors)
    patches = np.lib.stride_tricks.sliding_window_view(np.pad(GREY, 1), (3, 3))
    codes = (patches.reshape(*GREY.shape, 9) @ basis.T @ vectors >= -1e-3) @ 2 ** np.arange(8)
    expected = [np.bincount(codes[box].ravel(), minlength=256) / codes[box].size for box in INNER]
    assert_same_histograms(described("lpq"), expected, 0.002)

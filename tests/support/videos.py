"""Video files."""

from fractions import Fraction

import av
import cv2
import numpy as np


def write_video(path, pictures, *, codec="libx264", stamps=None, muxer=None, tune=None, tags=()):
    with av.open(path, "w", options=muxer or {}) as container:
        container.metadata.update(tags)
        stream = container.add_stream(codec, rate=25)
        stream.height, stream.width = pictures[0].shape[:2]
        stream.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        if tune:
            tune(stream)
        for picture, stamp in zip(pictures, stamps or range(len(pictures)), strict=True):
            frame = av.VideoFrame.from_ndarray(picture, "bgr24")
            frame.pts, frame.time_base = stamp, Fraction(1, 25)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def with_noise(pictures, levels):
    """A sensor's: another in each frame."""
    random, noise = np.random.default_rng(0), None
    for picture in pictures:
        height, width, _ = picture.shape
        if noise is None:
            noise = (
                random.normal(0, levels, (height + 64, width, 1)).round().astype("i1").repeat(3, 2)
            )
        yield cv2.add(picture, noise[random.integers(64) :][:height], dtype=cv2.CV_8U)


def film(path, pictures, size, rate_hz, options):
    """As a camera would: H.264 in BT.709."""
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", rate_hz, options, width=size[0], height=size[1])
        for picture in pictures:
            frame = av.VideoFrame.from_ndarray(picture, "bgr24")
            frame = frame.reformat(format="yuv420p", dst_colorspace="ITU709")
            stream.codec_context.colorspace = frame.colorspace
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path

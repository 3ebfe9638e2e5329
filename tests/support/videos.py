"""Small video files."""

from fractions import Fraction

import av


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

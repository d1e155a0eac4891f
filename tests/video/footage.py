"""Small videos of a camera that pans over a photograph, and what an outsider sees in a file."""

import io
from fractions import Fraction
from functools import cache

import av
import numpy as np
from PIL import Image

RATE, SIZE = 6, (320, 240)
QUICK = {"libx264": {"crf": "14", "preset": "ultrafast"}, "libx265": {"x265-params": "log-level=0"}}


@cache
def pan(name="astronaut", seconds=1, size=SIZE, speed=1):
    import skimage.data  # A user's installation lacks it, and the manual's tests use `film` there.

    scene = Image.fromarray(getattr(skimage.data, name)()).resize((size[0] + 90, size[1] + 30))
    lefts = (speed * index % 90 for index in range(round(RATE * seconds)))
    return tuple(scene.crop((left, 10, left + size[0], 10 + size[1])) for left in lefts)


def film(path, pictures, codec="libx264", pixels="yuv420p", times=None, prepare=None, **muxer):
    """`prepare` gets the file and its stream of pictures, and may give further packets."""
    with av.open(str(path), "w", container_options=muxer) as out:
        tick = Fraction(1, 600)
        stream = out.add_stream(codec, RATE, QUICK.get(codec, {"b": "2M"}), time_base=tick)
        (stream.width, stream.height), stream.pix_fmt = pictures[0].size, pixels
        packets = list(prepare(out, stream) or ()) if prepare else []
        for index, picture in enumerate(pictures):
            frame = av.VideoFrame.from_image(picture).reformat(format=pixels)
            frame.time_base, frame.pts = tick, times[index] if times else 600 // RATE * index
            packets += stream.encode(frame)
        packets += stream.encode()
        for packet in packets:
            packet.duration = packet.duration or 600 // RATE
            out.mux(packet)
    return path


def sound(out, codec="aac"):
    stream = out.add_stream(codec, 48000, layout="mono")
    stream.metadata["language"] = "fra"
    frame = av.AudioFrame.from_ndarray(
        np.sin(np.arange(48000, dtype="f4") / 20)[None], "fltp", "mono"
    )
    frame.sample_rate, frame.pts = 48000, 0
    return stream, frame


def opened(file):
    return av.open(io.BytesIO(file) if isinstance(file, bytes) else str(file))


def frames_of(file):
    with opened(file) as container:
        return list(container.decode(video=0))


def pictures_of(file):
    return [frame.to_image() for frame in frames_of(file)]


def facts_of(file):
    """All that a copy is to keep, with the other streams' very packets."""
    with opened(file) as container:
        video = container.streams.video[0]
        said = [container.format.name, video.codec_context.codec.id, video.sample_aspect_ratio or 1]
        said += [(each.type, each.language) for each in container.streams]
        others = [x for x in container.demux() if x.size and x.stream.type != "video"]
        said += sorted((x.stream.index, x.pts * x.time_base, bytes(x)) for x in others)
    names = "time", "width", "height", "rotation", "colorspace", "color_primaries", "color_trc"
    for frame in frames_of(file):
        said += [frame.format.name, frame.color_range or 1, *(getattr(frame, x) for x in names)]
    return said

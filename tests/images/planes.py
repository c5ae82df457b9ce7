"""Renders with many channels and parts, written and read by OpenImageIO and oiiotool."""

import json
import subprocess

import numpy as np
import OpenImageIO as oiio

from ..support import write_image

# From the Cryptomatte specification's examples, as the bits of each ID.
IDS = {"bunny": 0x13851A76, "default": 0x42C9679F, "torus": 0xF19C73FD, "равнина": 0x9623511E}


def planes(names, shape=(12, 17), seed=0, type="f4"):
    """Random channels by name. `names` is a list, or text with spaces."""
    rng = np.random.default_rng(seed)
    names = names.split() if isinstance(names, str) else names
    return {name: rng.random(shape).astype(type) for name in names}


def stacked(channels, names):
    return np.stack([channels[name] for name in names], 2)


def write_parts(path, parts, **headers):
    """`parts` has each one's channels, and `headers` the arguments of `write_image` for it."""
    line = ["oiiotool"]
    for name, channels in parts.items():
        single = path.with_name(f"{path.stem}-{name}.exr")
        write_image(single, stacked(channels, channels), names=[*channels], **headers.get(name, {}))
        line += [single, "--attrib", "oiio:subimagename", name]
    subprocess.run([*line, "--siappendall", "--nosoftwareattrib", "-o", path], check=True)
    return path


def read_parts(path):
    """By each part's name, in order: its channels in their own types, and its header."""
    file, parts = oiio.ImageInput.open(str(path)), {}
    assert file, oiio.geterror()
    while file.seek_subimage(len(parts), 0):
        spec = oiio.ImageSpec(file.spec())
        channels = {
            name: file.read_image(len(parts), 0, i, i + 1, spec.channelformat(i))[..., 0]
            for i, name in enumerate(spec.channelnames)
        }
        parts[spec.get_string_attribute("oiio:subimagename")] = channels, spec
    file.close()
    return parts


def cryptomatte(layer="CryptoObject", ids=IDS, ranks=6, shape=(12, 17), letters="RGBA", seed=0):
    """The channels, and each object's coverage. Each pixel ranks the objects in its own order."""
    rng, bits = np.random.default_rng(seed), np.array([*ids.values(), *[0] * ranks], "u4")
    order = rng.random((*shape, max(len(ids), ranks))).argsort(2)[..., :ranks]
    shares = (rng.dirichlet(np.ones(ranks), shape) * (order < len(ids))).astype("f4")
    channels = {}
    for rank in range(ranks):
        id, coverage = (f"{layer}{rank // 2:02}.{c}" for c in letters[rank % 2 * 2 :][:2])
        channels |= {id: bits[order[..., rank]].view("f4"), coverage: shares[..., rank]}
    coverage = {name: (shares * (order == i)).sum(2, dtype="f8") for i, name in enumerate(ids)}
    return channels, coverage


def manifest(ids=IDS):
    return json.dumps({name: f"{bits:08x}" for name, bits in ids.items()})


def description(layer="CryptoObject", key="d593dd7", **more):
    keys = {"name": layer, "hash": "MurmurHash3_32", "conversion": "uint32_to_float32"} | more
    return {f"cryptomatte/{key}/{name}": value for name, value in keys.items()}

"""WAV, on SciPy. Full scale is ±1 at every bit depth, and each channel is a column."""

import warnings

import numpy as np
from scipy.io import wavfile

from ..atomic import replacing
from ..output import Output
from ..source import Source

_MAX_CHANNELS = 2**14 - 1  # the bytes in one frame are counted in 16 bits


def load(source: Source) -> tuple[int, np.ndarray]:
    """The sample rate, and the samples as they are stored."""
    source.require_memory(source.path.stat().st_size / 4)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", wavfile.WavFileWarning)  # of recorders' own chunks
        warnings.filterwarnings("error", "Reached EOF prematurely")
        return wavfile.read(source.path)


def read(source: Source) -> np.ndarray:
    samples = load(source)[1]
    if source.part is not None:
        channels = samples.reshape(len(samples), -1).T
        samples = channels[int(source.choose([str(at + 1) for at in range(len(channels))], "channel")) - 1]
    source.require_memory(samples.size)
    if samples.dtype.kind == "f":
        return samples
    scaled = samples / 2.0 ** (8 * samples.itemsize - 1)  # SciPy puts 24 bits at the top of 32
    return scaled - 1 if samples.dtype.kind == "u" else scaled


def write(output: Output) -> None:
    """In float32, so that nothing is clipped."""
    if output.sample_rate is None:
        raise output.refusal("a sound needs its sample rate; give sample_rate, or use .npy or .csv")
    if output.dtype.kind == "c" or len(output.shape) > 2 or output.size > _MAX_CHANNELS * output.shape[0]:
        raise output.refusal("a sound needs real values, with one channel to a column; use .npy")
    with replacing(output.path) as file:
        wavfile.write(file, output.sample_rate, output.whole().astype(np.float32))

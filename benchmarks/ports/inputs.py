"""Write the example ports' input of the given name.

Outputs are matched between machines by the input's hash. So the random numbers come straight from
PCG64, whose stream is fixed, and samples are rounded far above the error of any sine.
"""

import argparse
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from phasepoint.support.files import atomic_path
from scipy.io import wavfile

SWEEPS = {"sweep-48k-mono.wav": (48_000, 1), "sweep-44k-stereo.wav": (44_100, 2)}
# The odd length leaves a last block that is not full.
ARRAYS = {"vectors.f32": (2 * 250_007, 1.0), "logits.f32": (512 * 1024, 8.0)}
SECONDS = 2


def noise(count: int) -> NDArray[np.float64]:
    """Uniform in [-1, 1), and exact in single precision."""
    return (np.random.PCG64(count).random_raw(count) >> 40).astype(np.float64) / 2**23 - 1


def sweep(rate: int, channels: int) -> NDArray[np.float32]:
    """From 20 Hz to 20 kHz, with noise; each channel has its own phase."""
    seconds = np.arange(SECONDS * rate)[:, np.newaxis] / rate
    growth = np.log(1000) / SECONDS
    tone = np.sin(2 * np.pi * 20 * np.expm1(growth * seconds) / growth + np.arange(channels))
    samples = np.round(tone * 2**11) / 2**12 + noise(tone.size).reshape(tone.shape) / 16
    return np.asarray(samples, dtype=np.float32)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path, help=f"named one of {', '.join([*SWEEPS, *ARRAYS])}")
    path = parser.parse_args().path
    with atomic_path(path) as scratch:
        if path.name in SWEEPS:
            wavfile.write(scratch, SWEEPS[path.name][0], sweep(*SWEEPS[path.name]))
        else:
            count, scale = ARRAYS[path.name]
            (noise(count) * scale).astype("<f4").tofile(scratch)


if __name__ == "__main__":
    main()

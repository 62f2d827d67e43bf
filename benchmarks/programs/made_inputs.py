"""The inputs that programs.yaml names. Each function writes one of the given size."""

import os
import sysconfig
import tarfile
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter

WIDTH, HEIGHT, SCENE_FRAMES = 640, 360, 60


def archive(path: Path, megabytes: int) -> None:
    """The start of a tar file of this Python's own library: text, tables and machine code."""
    files = sorted(Path(sysconfig.get_path("stdlib")).rglob("*"))
    with path.open("wb") as output, tarfile.open(fileobj=output, mode="w") as tar:
        for file in files:
            if file.is_file() and output.tell() < megabytes << 20:
                tar.add(file)
    os.truncate(path, min(megabytes << 20, path.stat().st_size))


def video(path: Path, frames: int) -> None:
    """Scenes of differing detail, speed and grain, in which one texture moves before another."""
    random = np.random.default_rng(0)
    grain = random.normal(size=(2 * HEIGHT, WIDTH)).astype(np.float32)
    with path.open("wb") as output:
        output.write(f"YUV4MPEG2 W{WIDTH} H{HEIGHT} F30:1 C420\n".encode())
        for first in range(0, frames, SCENE_FRAMES):
            blurs = random.uniform(1, 6), random.uniform(1, 6), 30
            back, front, shape = (
                gaussian_filter(random.normal(size=(HEIGHT, WIDTH)), blur, mode="wrap") * 3.5 * blur
                for blur in blurs
            )
            speeds, noise = random.uniform(-5, 5, (2, 2)), random.uniform(0, 4)
            for frame in range(min(SCENE_FRAMES, frames - first)):
                far, near = (speeds * frame).astype(int)
                shown = np.where(
                    np.roll(shape > 0.3, near, (0, 1)),
                    np.roll(front, near, (0, 1)),
                    np.roll(back, far, (0, 1)),
                )
                luma = 128 + 40 * shown + noise * grain[random.integers(HEIGHT) :][:HEIGHT]
                planes = luma, 128 + 10 * shown[::2, ::2], 128 - 10 * shown[::2, ::2]
                output.write(b"FRAME\n")
                output.writelines(plane.clip(0, 255).astype(np.uint8).tobytes() for plane in planes)


MAKERS = {"archive": (archive, ".tar"), "video": (video, ".y4m")}

import json
import lzma
from pathlib import Path

import pytest
from phasepoint.companions.machine.topology.recording import Recording


@pytest.fixture(scope="session")
def recorded():
    """A fresh copy of sweeps that `phasepoint topology` recorded on real hardware."""

    def load(name):
        packed = Path(__file__).parent / "recorded" / f"{name}.json.xz"
        document = json.loads(lzma.decompress(packed.read_bytes()))
        return Recording(document["device"], document["facts"], document["sweeps"])

    return load

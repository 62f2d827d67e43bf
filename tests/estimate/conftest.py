import json
from pathlib import Path

import pytest
from phasepoint.cli import main

# Six slices like the first region and four like the second, of 1,000 instructions each.
REGIONS = (
    "region,first_slice,last_slice,weight,multiplier,instructions,interval\n"
    "0,0,0,0.6,6,1000,1000\n1,1,1,0.4,4,1000,1000\n"
)


@pytest.fixture
def extrapolate(tmp_path, monkeypatch, capsys):
    """The estimate (or the whole result of several metrics), or else the error's message."""
    monkeypatch.chdir(tmp_path)

    def run(files, *metrics, flags="", regions=REGIONS):
        files = files if isinstance(files, dict) else {"run.csv": files}
        for name, text in {"regions.csv": regions, **files}.items():
            Path(name).parent.mkdir(exist_ok=True)
            Path(name).write_text(text)
        Path("out.json").unlink(missing_ok=True)
        words = ["--regions", "regions.csv", "--measurements", *files, "--output", "out.json"]
        status = main(["extrapolate", *words, *(f"--metric={m}" for m in metrics), *flags.split()])
        run.printed, error = capsys.readouterr()
        if status:
            assert status == 2 and not Path("out.json").exists()
            return error
        run.result = json.loads(Path("out.json").read_text())
        return pytest.approx(run.result["estimate"]) if len(metrics) == 1 else run.result

    return run

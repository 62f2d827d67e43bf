from pathlib import Path

import pytest
from phasepoint.simulators.accel_sim.config import config_text, read_config
from phasepoint.support.errors import InputError


def test_options_are_read_as_the_simulator_reads_them(tools):
    Path("more.config").write_text(
        '# -gpgpu_n_mem 9\r\n-config gpgpusim.config -timing "a=1:\n   b=2" # why\n-flag\n-seed -1'
    )
    config = read_config(["-config", "more.config", "-gpgpu_n_sub_partition_per_mchannel", "3"])
    assert config.l2_bytes == 4 * 128 * 8 * 2 * 3
    assert [path.name for path in config.files] == ["more.config", "gpgpusim.config"]
    assert '-timing "a=1: b=2"\n-flag \n-seed -1\n' in config_text(config)


def test_a_named_file_is_found_where_the_study_runs_or_else_beside_its_config(design):
    Path("gpu").mkdir()
    Path("gpu/a.config").write_text("-inter_config_file net.icnt -power_simulation_enabled 1")
    for name in ("gpu/net.icnt", "gpu/accelwattch_sass_sim.xml"):
        Path(name).touch()
    given = design(arguments=["-config", "gpu/a.config", "-config", "gpgpusim.config"])
    assert given.config().options["-inter_config_file"] == str(Path.cwd() / "gpu/net.icnt")
    assert Path.cwd() / "gpu/accelwattch_sass_sim.xml" in given.files()
    Path("net.icnt").touch()
    assert Path.cwd() / "net.icnt" in given.files()


@pytest.mark.parametrize(
    ("more", "settings", "message"),
    [
        (["-gpgpu_concurrent_kernel_sm", "1"], {}, "different streams overlap"),
        (["-gpgpu_max_cycle", "1000"], {}, "would cut launches short"),
        (["-trace", "kernelslist.g"], {}, "the workload's `trace`"),
        (["-config", "lost.config"], {}, "lost.config does not exist"),
        (["trace.config"], {}, "where Accel-Sim needs an option"),
        ([], {"arguments": []}, "size of the L2"),
        ([], {"binary": "gpgpusim.config"}, "not a program"),
        ([], {"tracer": "lost.so"}, "lost.so does not exist"),
        ([], {"tracer": "app"}, "post-traces-processing is neither"),
    ],
)
def test_a_design_that_cannot_be_sampled_is_refused_before_any_work(
    design, more, settings, message
):
    with pytest.raises(InputError, match=message):
        design(*more, **settings).files()

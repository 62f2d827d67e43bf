from pathlib import Path

import pytest
from phasepoint.host.install import usable_prefix
from phasepoint.support.errors import InputError


def test_a_plain_folder_holds_its_own_tools():
    wanted = Path("/data/übung-1.2/tools/compiler.env")
    assert usable_prefix(wanted) == wanted


def test_each_folder_with_an_awkward_name_gets_a_plain_prefix_of_its_own(monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", "/data")
    prefixes = {usable_prefix(Path(f"/{name}/compiler.env")) for name in ("a b", "a:b", "a,b")}
    assert len(prefixes) == 3
    assert all(prefix.match("/data/phasepoint/*/compiler.env") for prefix in prefixes)


def test_with_no_plain_folder_the_error_names_the_setting(monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", "/home/Ada Lovelace/data")
    with pytest.raises(InputError, match="Set tools_dir"):
        usable_prefix(Path("/a b/compiler.env"))

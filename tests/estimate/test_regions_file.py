import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from phasepoint.formats.regions import Region, read_regions, write_regions
from phasepoint.support.errors import InputError

HEADER = "region,first_slice,last_slice,weight,multiplier"
NAMES = st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1) | st.sampled_from(
    ["=cmd|' /C calc'!A0", "1,5", "007", 'f<a, "b">(int)', "total", "#x"]
)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(NAMES, st.floats(1e-9, 1e12), st.integers(0, 2**62))
def test_regions_survive_their_file(tmp_path_factory, name, multiplier, count):
    path = tmp_path_factory.mktemp("regions") / "regions.csv"
    regions = [Region(0, 3, 4, 1.0, multiplier, end_marker=name, first_instruction=count, twin=0)]
    write_regions(path, regions)
    assert read_regions(path) == regions


def test_a_marker_is_never_a_formula(tmp_path):
    write_regions(tmp_path / "regions.csv", [Region(0, 0, 0, 1, 1, end_marker="=1+1")])
    assert ",'=1+1," in (tmp_path / "regions.csv").read_text()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{HEADER}\n", "lists no regions"),
        (f"{HEADER}\n0,5,4,1,1\n", "line 2: last_slice"),
        (f"{HEADER}\n0,1.5,4,1,1\n", "first_slice is '1.5'"),
        (f"{HEADER}\n0,1,1e30,1,1\n", "last_slice is"),
        (f"{HEADER}\n0,1,1,1,-2\n", "multiplier is '-2'"),
        (f"{HEADER}\n0,1,1,1,nan\n", "multiplier is 'nan'"),
        (f"{HEADER}\n0,1,1,1,\n", "multiplier is ''"),
        (f"{HEADER}\n0,1,1,1,0\n", "every multiplier is 0"),
        (f"{HEADER}\n0,1,1,0.5,1\n0,2,2,0.5,1\n", "line 3: region 0 is listed twice"),
        (f"{HEADER}\n0,1,3,0.5,1\n1,3,4,0.5,1\n", "both hold slice 3"),
        (f"{HEADER},format_version\n0,1,1,1,1,2\n", "format version is 2"),
        ("region,first_slice,last_slice,weight\n0,1,1,1\n", "no column multiplier"),
    ],
)
def test_a_damaged_regions_file_is_refused(tmp_path, text, message):
    (tmp_path / "regions.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_regions(tmp_path / "regions.csv")


def with_weights(path, weights):
    rows = (f"{at},{at},{at},{weight},1" for at, weight in enumerate(weights))
    path.write_text("\n".join([HEADER, *rows]))
    return path


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (["0.4"], "weights sum to 0.4, not 1, so rows for 60% of the run are missing"),
        (["0.6", "0.399871"], "0.0129% of the run"),
        (["0.01"] * 99, "1% of the run"),
        (["0.6", "0.4", "0.4"], "rows too many"),
    ],
)
def test_lost_and_added_rows_are_refused(tmp_path, weights, message):
    with pytest.raises(InputError, match=message):
        read_regions(with_weights(tmp_path / "regions.csv", weights))


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.floats(1e-4, 1), min_size=1, max_size=20), st.sampled_from(["g", ".5f", ".3f"]))
def test_rounded_weights_are_no_lost_row(tmp_path_factory, sizes, style):
    path = tmp_path_factory.getbasetemp() / "rounded.csv"
    weights = [format(size / sum(sizes), style) for size in sizes]
    assert len(read_regions(with_weights(path, weights))) == len(sizes)


def test_a_lost_row_shows_in_the_numbers_even_if_it_weighs_nothing(tmp_path):
    write_regions(tmp_path / "r.csv", [Region(n, n, n, 0.5, 1, stratum_slices=1) for n in (0, 2)])
    with pytest.raises(InputError, match="lost the row of region 1"):
        read_regions(tmp_path / "r.csv")

"""A trace of the user's, and the regions that are cut from it."""

import bz2
import gzip
import json
import lzma
from collections import OrderedDict

import numpy as np
import pytest
from phasepoint.formats.reuse import read_slices
from phasepoint.simulators.champsim.branches import as_records, rehearsal, setting
from phasepoint.simulators.champsim.history import History
from phasepoint.simulators.champsim.records import FLAGS, INSTRUCTION_POINTER, RECORD, cut_at

PACKERS = {
    "raw": bytes,
    "gz": lambda data: gzip.compress(data, 1),
    "xz": lambda data: lzma.compress(data, preset=0),
    "bz2": bz2.compress,
}


def wandering(count, lines, seed=0):
    """Loads, stores and branches at random, in 16 lines of code."""
    random, records = np.random.default_rng(seed), np.zeros(count, RECORD)
    records["address"] = 0x400000 + 4 * random.integers(256, size=count)
    addresses, kind = (
        0x7FF000000000 + random.integers(64 * lines, size=count),
        records["address"] % 3,
    )
    records["loads"][:, 0], records["stores"][:, 0] = (
        addresses * (kind == 0),
        addresses * (kind == 1),
    )
    branches = np.flatnonzero(kind == 2)
    records["is_branch"][branches], records["taken"][branches] = (
        1,
        random.random(len(branches)) < 0.5,
    )
    records["written"][branches] = INSTRUCTION_POINTER, 0
    records["read"][branches] = INSTRUCTION_POINTER, FLAGS, 0, 0
    return records


def data_lines(records):
    addresses = records["loads"][:, 0] | records["stores"][:, 0]
    return (addresses[addresses > 0] >> 6).tolist()


def lru_after(records, size):
    cache = OrderedDict()
    for line in data_lines(records):
        cache[line] = cache.pop(line, None)
    return list(cache)[-size:]


def counter_after(directions, counter=0):
    for taken in directions:
        counter = min(counter + 1, 3) if taken else max(counter - 1, 0)
    return counter


def remembered(records):
    history = History()
    for _, piece in cut_at(iter([records]), iter(range(0, len(records), 777))):
        history.add(piece)
    return history


@pytest.mark.parametrize("packing", PACKERS)
def test_a_trace_is_known_by_its_contents_and_not_its_name(packing, load, tmp_path):
    records = wandering(20_000, 100)
    (path := tmp_path / "trace.xz").write_bytes(PACKERS[packing](records.tobytes()))
    assert np.array_equal(load(path), records)


def damaged(data):
    return data[:500] + bytes(byte ^ 0x55 for byte in data[500:600]) + data[600:]


def in_cloudsuites_format(data):
    return np.pad(np.frombuffer(data, np.uint8).reshape(-1, 64), ((0, 0), (0, 32))).tobytes()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        *((lambda data, pack=pack: pack(data)[:-9], "is cut off") for pack in PACKERS.values()),
        *((lambda data, n=n: damaged(PACKERS[n](data)), "trace") for n in ("gz", "xz", "bz2")),
        (lambda data: data + bytes(len(data)), "not a ChampSim trace"),
        (in_cloudsuites_format, "not a ChampSim trace"),
        (lambda data: b"<html>Not found".ljust(64), "not a ChampSim trace"),
        (lambda data: b"", "holds no instructions"),
    ],
)
def test_a_spoilt_trace_is_refused(spoil, message, steps, tmp_path, capsys):
    (path := tmp_path / "trace").write_bytes(spoil(wandering(2000, 100).tobytes()))
    assert steps(1000, trace=path).profile() == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "profile").exists()


@pytest.mark.parametrize("seed", range(5))
def test_a_replay_leaves_a_cache_and_the_branches_as_the_whole_past_does(seed):
    past = wandering(20_000, 300 * 3**seed, seed)
    moment = remembered(past).moment(1016)
    assert len(moment.replay) <= 1016
    assert lru_after(moment.replay, 1000) == lru_after(past, 1000)
    replay = as_records(setting(moment.sites))
    for address in set(past["address"][:-1][past["is_branch"][:-1] == 1].tolist()):
        (ours,), (theirs,) = (
            np.nonzero((each["address"] == address) & (each["is_branch"] == 1))
            for each in (replay, past[:-1])
        )
        assert counter_after(replay["taken"][ours], seed % 4) == counter_after(
            past["taken"][theirs]
        )
        last, true_last = (
            ours[replay["taken"][ours] == 1][-1],
            theirs[past["taken"][theirs] == 1][-1],
        )
        assert replay["address"][last + 1] == past["address"][true_last + 1]


def test_a_rare_path_is_rehearsed_with_its_history_unless_the_lead_takes_it():
    def branches(*addresses):
        return np.array([(at, INSTRUCTION_POINTER << 16, at + 64, at < 100) for at in addresses])

    loop, path = [1] * 40, [101, 102, 103]
    past, region = branches(*loop, *path, *loop, 104, *loop), branches(*loop, *path)
    replay = as_records(rehearsal(past[:0], past, branches(*loop), region))
    assert replay["address"].tolist() == [1, 65] * 16 + path
    assert not len(rehearsal(past[:0], past, branches(*(loop + path) * 2, *loop), region))


def test_each_region_follows_its_lead_and_all_that_it_reuses(steps, load, tmp_path):
    records = wandering(60_500, 20_000)
    records["written"][7] = 40, 0
    records.tofile(tmp_path / "trace")
    study = steps(10_000, trace=tmp_path / "trace", warmup=12_000, largest_cache="32KiB")
    assert study.profile() == 0
    lengths = read_slices(tmp_path / "profile/slices.npz").instructions
    assert lengths.tolist() == [10_000] * 5 + [10_500]
    captured = study.capture(1, 3, 4, 5)
    for number in (1, 3, 4, 5):
        first, length = 10_000 * number, lengths[number]
        stored = json.loads((captured / f"{number}/lengths.json").read_text())
        leads = {"region": 12_000, "check": 3000} if number > 1 else {"region": first}
        assert (stored["warmups"].keys(), stored["instructions"]) == (leads.keys(), length)
        past, own = records[:first], records[first:][:length]
        for name, lead in leads.items():
            trace, warmup = (
                load(captured / f"{number}/{name}.champsimtrace.gz"),
                stored["warmups"][name],
            )
            assert len(trace) > warmup + length + 4000
            real = trace[warmup - lead : warmup + length]
            assert np.count_nonzero(real["read"] == 40) == 1
            real["read"][:, -1] = 0
            assert np.array_equal(real, records[first - lead : first + length])
            assert lru_after(trace[:warmup], 1000) == lru_after(past, 1000)
            cold = set(data_lines(own)) & set(data_lines(past)) - set(data_lines(trace[:warmup]))
            assert bool(cold) == (name == "check")
            assert trace[: warmup - lead]["stores"].any() == (name == "region" and first > lead)
            assert {line >> 6 for line in cold} <= {
                line >> 6 for line in data_lines(trace[:warmup])
            }


def test_a_programs_regions_are_cut_in_one_run(traced, whole_trace, load):
    captured, whole = traced.capture(2, 9), load(whole_trace)
    for number in (2, 9):
        warmup = json.loads((captured / f"{number}/lengths.json").read_text())["warmups"]["region"]
        region = load(captured / f"{number}/region.champsimtrace.gz")[warmup:][:30_000]
        # Two runs differ by a few instructions, as their environments do.
        near = whole["address"][30_000 * number - 300 :][:30_600]
        assert region["address"].tobytes() in near.tobytes()

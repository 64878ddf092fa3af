"""Saving and loading."""

import json
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import bayesroc as br
from tests.helpers import EVEN, binormal

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture
def saved(tmp_path):
    br.fit(*binormal(40), draws=200, rng=0).save(tmp_path / "posterior.nc")
    return tmp_path / "posterior.nc"


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"higher_is_positive": False, "prevalence": 0.001, "rng": 2**100},
        {"prior": br.Prior(tpr=br.Beta(2, 3)), "prevalence": br.Beta(1, 9), "thresholds": [0, 9]},
    ],
)
def test_round_trip(tmp_path, options):
    posterior = br.fit(*binormal(40), draws=50, **options)
    posterior.save(path := tmp_path / "é.nc")
    loaded = br.load(path)
    loaded.save(path)  # the file was not left open
    assert loaded.datatree.identical(posterior.datatree)
    assert br.decide(loaded, EVEN).to_dict() == br.decide(posterior, EVEN).to_dict()


def test_format_1_opens():
    posterior = br.load(FIXTURES / "format-1" / "tiny.nc")
    assert posterior.counts.tp.tolist() == [4, 4, 4, 4, 3, 2, 1, 1, 0]
    assert br.rates(posterior, 4).loc["tpr", "mean"] == pytest.approx(5 / 6)
    assert br.decide(posterior, EVEN).threshold == 4


def test_format_1_collection_opens():
    posteriors = br.load(FIXTURES / "format-1" / "rivals.nc")
    assert (posteriors.kind, list(posteriors)) == ("models", ["a", "b/é"])
    assert posteriors["a"].counts.design.matrix.sum() == 8
    assert (
        br.compare(posteriors, payoff=EVEN).difference("a", "b/é", "auc").value == 13 / 16 - 14 / 16
    )


def test_format_3_keeps_the_curve_that_chooses():
    posterior = br.load(FIXTURES / "format-3" / "default.nc")
    curve = posterior.datatree["risk_curve/exact"]
    best = (curve["tp"] - curve["fp"]).argmax("threshold")
    assert br.decide(posterior, EVEN).threshold == posterior.thresholds[int(best)]
    assert br.rates(posterior, 3.75).loc["tpr", "mean"] == pytest.approx(4 / 7)


def test_format_4_keeps_noisy_labels():
    checked, stated = (
        br.load(FIXTURES / "format-4" / f"{name}.nc") for name in ("checked", "stated")
    )
    assert (checked.judge.checked, checked.counts.unlabelled.sum()) == (8, 16)
    assert stated.counts.stated.sensitivity == br.Beta(18, 2)
    assert stated.groups["a"].counts.stated.overall_share is not None


@pytest.mark.slow
@pytest.mark.parametrize(
    "path", sorted(FIXTURES.glob("*/*.nc")), ids=lambda p: "/".join(p.parts[-2:])
)
def test_a_released_file_opens_whole_and_saves_again(path, tmp_path):
    br.load(path).save(tmp_path / "again.nc")
    with xr.open_datatree(path, engine="h5netcdf") as opened:
        released = opened.load()
    with xr.open_datatree(tmp_path / "again.nc", engine="h5netcdf") as again:
        for node in released.subtree:
            # Version 1 repeats the prior, which its settings hold too.
            for name in node.data_vars.keys() - {"tpr_prior", "fpr_prior"}:
                np.testing.assert_array_equal(again[node.path][name], node[name], err_msg=name)
    first, second = (
        (br.decide_each if isinstance(loaded, br.Posteriors) else br.decide)(loaded, EVEN).to_dict()
        for loaded in map(br.load, (path, tmp_path / "again.nc"))
    )
    assert first == second


@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.99])
def test_truncated_file(saved, share):
    saved.write_bytes(saved.read_bytes()[: int(share * saved.stat().st_size)])
    with pytest.raises(br.InputError, match="truncated"):
        br.load(saved)


def test_flipped_bit_in_the_draws(saved):
    draw = np.float64(br.load(saved).datatree["posterior"]["tpr"][1, 5, 20]).tobytes()
    saved.write_bytes(saved.read_bytes().replace(draw, bytes([draw[0] ^ 1]) + draw[1:]))
    with pytest.raises(br.InputError, match="checksum"):
        br.load(saved)


@pytest.mark.slow
def test_foreign_newer_and_missing_files(saved, tmp_path):
    tree = br.load(saved).datatree
    tree.attrs["bayesroc"] = json.dumps({"format_version": 99})
    tree.to_netcdf(saved, engine="h5netcdf")
    with pytest.raises(br.InputError, match="newer format version 99"):
        br.load(saved)
    xr.Dataset({"x": 1}).to_netcdf(saved, engine="h5netcdf")
    with pytest.raises(br.InputError, match="not written by bayesroc"):
        br.load(saved)
    with pytest.raises(br.InputError, match="does not exist"):
        br.load(tmp_path / "absent.nc")
    with pytest.raises(br.InputError, match="folder that exists"):
        br.fit([0, 1], [0, 1]).save(tmp_path / "absent" / "posterior.nc")

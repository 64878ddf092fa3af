"""A posterior as a DataTree and a netCDF file, and back. docs/file-format.md has the layout."""

import json
import zlib
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import xarray as xr

from bayesroc import _checks
from bayesroc._atomic import write_bytes
from bayesroc._types import Array, FilePath
from bayesroc._version import __version__
from bayesroc.data.earlier import with_earlier_cases
from bayesroc.data.scale import Scale
from bayesroc.errors import InputError
from bayesroc.findings import Finding
from bayesroc.models.base import Fit
from bayesroc.models.curves import Curves, Means, TailSums
from bayesroc.models.registry import FITS
from bayesroc.models.settings import Settings
from bayesroc.posterior.stored_counts import COUNT_FLAGS, counts_from, counts_group
from bayesroc.priors import Beta, Prior, Study
from bayesroc.text.findings import as_warnings

FORMAT_VERSION = 4
# One JSON string, because netCDF attributes can't hold booleans, None, dicts or large integers.
METADATA = "bayesroc"
MEMBERS, RISK_CURVE = "members", "risk_curve"
SUBTREES = (MEMBERS, RISK_CURVE)  # each holds whole posteriors
RATES = ("tpr", "fpr", "prevalence")
OWN_GROUPS = ("posterior", "auxiliary", "exact", "counts", "gaps", "finest")
_MASSES = ("tpr", "fpr", "caught")

# The arguments of `Posteriors`: its kind, its members, and the classes that were left out.
Collection = tuple[str, Mapping[str, Fit], tuple[str, ...]]


def to_tree(fit: Fit) -> xr.DataTree:
    curves, thresholds = fit.curves, {"threshold": fit.scale.thresholds}
    coords = {"chain": np.arange(fit.chains), "draw": np.arange(fit.size // fit.chains)}
    draws = {"prevalence": curves.prevalence, "sample_prevalence": curves.sample_prevalence}
    draws |= {"log_odds": curves.draws.log_odds, "log_prior": curves.draws.log_prior}
    for name in _MASSES:
        if sums := getattr(curves, name):
            draws |= {name: sums.flagged, f"{name}_beyond": sums.beyond}
    drawn = {}
    for name, flat in {**draws, **fit.auxiliary}.items():
        if flat is not None:
            dims = ("chain", "draw", *_dims(name, flat[0]))
            drawn[name] = dims, flat.reshape(fit.chains, -1, *flat.shape[1:])
    exact = curves.exact._asdict() if curves.exact else {}
    exact.update(fit.constants)
    if curves.bin_amount is not None:
        exact["bin_amount"] = curves.bin_amount
    if taken := {*fit.auxiliary, *fit.constants} & {*draws, *Means._fields, "bin_amount"}:
        raise ValueError(f"a model's own arrays must have names of their own; got {sorted(taken)}")
    groups = {
        "posterior": xr.Dataset({name: drawn.pop(name) for name in RATES}, coords | thresholds),
        "auxiliary": xr.Dataset(drawn, coords),
        "exact": xr.Dataset(
            {name: (_dims(name, values), values) for name, values in exact.items()}, thresholds
        ),
    }
    counts = fit.counts or fit.group
    if counts is not None:
        groups["counts"] = counts_group(counts)
        if counts.finest is not None:
            groups["finest"] = counts_group(counts.finest)
    if fit.counts is None:
        groups["gaps"] = xr.Dataset(
            {end: ("threshold", getattr(fit.scale, end)) for end in ("below", "above")}
        )
    metadata: dict[str, Any] = {
        "model": fit.name,
        "gaps": {"fixed": fit.scale.fixed, "float32": fit.scale.float32},
        "higher_is_positive": fit.scale.higher_is_positive,
        "counts": {name: getattr(counts, name) for name in COUNT_FLAGS} if counts else None,
        "design": design.sources if counts and (design := counts.as_judged.design) else None,
        "settings": _settings_record(fit.settings) if fit.settings else None,
        "warnings": [warning.to_dict() for warning in as_warnings(fit.findings)],
    }
    if counts and counts.noisy_levels:
        metadata["counts"]["noisy_levels"] = counts.noisy_levels
    metadata[RISK_CURVE] = fit.risk_curve is not None
    tree = _assemble(metadata, {**groups, **fit.arviz_groups}, fit.members)
    if fit.risk_curve is not None:
        tree[RISK_CURVE] = to_tree(fit.risk_curve)
    return tree


def _dims(name: str, values: Array) -> list[str]:
    if name in (*_MASSES, "tp", "fp"):
        return ["threshold"]
    if name == "log_odds":
        return ["bin"]
    if name.endswith("_beyond"):
        return ["end"] * values.ndim
    return [f"{name}_{axis}" for axis in range(values.ndim)]


def collection_tree(
    kind: str, members: Mapping[str, Fit], left_out: tuple[str, ...]
) -> xr.DataTree:
    return _assemble({"kind": kind, "left_out": left_out}, {}, members)


def _assemble(
    metadata: dict[str, Any], groups: Mapping[str, xr.Dataset], members: Mapping[str, Fit]
) -> xr.DataTree:
    versions = {"format_version": FORMAT_VERSION, "bayesroc_version": __version__}
    metadata = versions | metadata | {MEMBERS: list(members)}
    attrs = {METADATA: json.dumps(metadata | {"checksum": checksum(groups, metadata)})}
    # Numbered, because netCDF can't take every name.
    children = {f"{MEMBERS}/{i}": to_tree(member) for i, member in enumerate(members.values())}
    return xr.DataTree.from_dict({"/": xr.Dataset(attrs=attrs), **groups, **children})


def metadata_of(tree: xr.DataTree) -> dict[str, Any]:
    metadata: dict[str, Any] = json.loads(tree.attrs[METADATA])
    return metadata


def _member_trees(tree: xr.DataTree) -> dict[str, xr.DataTree]:
    names = metadata_of(tree)[MEMBERS]
    return {name: tree.children[MEMBERS].children[str(i)] for i, name in enumerate(names)}


def _curve_tree(tree: xr.DataTree) -> xr.DataTree | None:
    return tree.children[RISK_CURVE] if metadata_of(tree).get(RISK_CURVE) else None


def members_of(tree: xr.DataTree) -> dict[str, Fit]:
    return {name: from_tree(member) for name, member in _member_trees(tree).items()}


def is_intact(tree: xr.DataTree) -> bool:
    metadata = metadata_of(tree)
    matches = metadata.pop("checksum") == checksum(groups_of(tree), metadata)
    parts = [*_member_trees(tree).values(), _curve_tree(tree)]
    return matches and all(is_intact(part) for part in parts if part is not None)


def from_tree(tree: xr.DataTree) -> Fit:
    """The inverse of `to_tree`, for any format version up to the present one."""
    metadata, groups = metadata_of(tree), groups_of(tree)
    arrays = {name: _arrays(groups.get(name, xr.Dataset())) for name in OWN_GROUPS}
    if metadata["format_version"] == 1:
        _upgrade_version_1(metadata, arrays)
    counts = metadata["counts"] and counts_from(arrays["counts"], metadata)
    if arrays["finest"]:
        finest = replace(counts_from(arrays["finest"], metadata), fixed=False)
        counts = replace(counts, finest=finest)
    thresholds = groups["posterior"]["threshold"].to_numpy()
    scale = counts.scale if counts else bare_scale(thresholds, metadata["higher_is_positive"])
    settings = metadata["settings"] and _settings(metadata["settings"])
    if counts and settings:
        scale = with_earlier_cases(counts, settings.prior).scale
    group = None
    if arrays["gaps"]:  # any counts are then a group's, and not all that was fitted
        scale = replace(scale, **metadata["gaps"] | arrays["gaps"])
        counts, group = None, counts
    drawn, exact = arrays["posterior"] | arrays["auxiliary"], arrays["exact"]
    draws = {name: values.reshape(-1, *values.shape[2:]) for name, values in drawn.items()}
    saved: dict[str, Any] = {
        name: TailSums(draws.pop(name), draws.pop(f"{name}_beyond"))
        for name in _MASSES
        if name in draws
    }
    for name in ("prevalence", "sample_prevalence", "log_odds", "log_prior"):
        saved[name] = draws.pop(name, None)
    saved["exact"] = Means(*map(exact.pop, Means._fields)) if "tp" in exact else None
    saved["bin_amount"] = exact.pop("bin_amount", None)
    curve_tree = _curve_tree(tree)
    return FITS[metadata["model"]](
        scale=scale,
        chains=groups["posterior"].sizes["chain"],
        curves=Curves.from_saved(saved),
        counts=counts,
        group=group,
        settings=settings,
        findings=tuple(Finding.stored(**warning) for warning in metadata["warnings"]),
        risk_curve=None if curve_tree is None else from_tree(curve_tree),
        members=members_of(tree),
        auxiliary=draws,
        constants=exact,
        arviz_groups={name: group for name, group in groups.items() if name not in OWN_GROUPS},
    )


def _upgrade_version_1(metadata: dict[str, Any], arrays: dict[str, dict[str, Array]]) -> None:
    """Fill in what version 1 left unsaid. docs/file-format.md lists the differences."""
    unnamed = "own draws" if metadata["curve"] == "unknown" else "hierarchical"
    metadata["model"] = metadata["settings"]["model"] if metadata["settings"] else unnamed
    for rate in ("tpr", "fpr"):
        arrays["auxiliary"].setdefault(f"{rate}_beyond", arrays["posterior"][rate][..., [0, -1]])
        arrays["exact"].pop(f"{rate}_prior", None)
    counts = arrays["counts"]
    if "design_effects" in counts:
        # It kept no rows, so each is taken to be as heavy as its class's design effect.
        effects = counts["design_effects"]
        metadata["design"] = ["clusters"] if (effects != 1).any() else []
        counts["squared_weights"] = effects[:, None] * [counts["negatives"], counts["positives"]]
        counts["design_cases"] = np.array([counts["negatives"], counts["positives"]])


def bare_scale(thresholds: Array, higher_is_positive: bool) -> Scale:
    """The scale of thresholds that come without the scores around them."""
    cuts = thresholds if higher_is_positive else -thresholds
    return Scale(cuts, cuts, cuts, higher_is_positive, fixed=True)


def groups_of(tree: xr.DataTree) -> dict[str, xr.Dataset]:
    children = tree.children.items()
    return {name: child.to_dataset() for name, child in children if name not in SUBTREES}


def checksum(groups: Mapping[str, xr.Dataset], metadata: dict[str, Any]) -> int:
    """CRC-32 of all that decisions rest on; HDF5 itself would not notice a flipped bit."""
    covers_metadata = metadata["format_version"] > 1
    crc = zlib.crc32(json.dumps(metadata, sort_keys=True).encode()) if covers_metadata else 0
    for group in (groups[name] for name in OWN_GROUPS if name in groups):
        for name in sorted(group.variables, key=str):
            crc = zlib.crc32(np.ascontiguousarray(group[name], dtype="<f8").data, crc)
    return crc


def _arrays(group: xr.Dataset) -> dict[str, Array]:
    return {str(name): variable.to_numpy() for name, variable in group.data_vars.items()}


def _settings_record(settings: Settings) -> dict[str, Any]:
    record = asdict(settings)
    record["prior"] = {name: part for name, part in record["prior"].items() if part is not None}
    return record


def _prior(saved: dict[str, Any]) -> Prior:
    study = None
    if "study" in saved:
        fields: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value
            for name, value in saved["study"].items()
        }
        study = Study(**fields)
    return Prior(*(Beta(**saved[name]) for name in RATES), at=saved.get("at"), study=study)


def _settings(saved: dict[str, Any]) -> Settings:
    prior = _prior(saved["prior"])
    prevalence = saved["prevalence"]
    if isinstance(prevalence, dict):
        prevalence = Beta(**prevalence)
    return replace(Settings(**saved), prior=prior, prevalence=prevalence)


def write(saved: Fit | Collection, path: FilePath) -> None:
    """Save one fit, or several."""
    tree = to_tree(saved) if isinstance(saved, Fit) else collection_tree(*saved)
    # In memory first: HDF5 ends the process if a disk fills up under it.
    write_bytes(path, tree.to_netcdf(engine="h5netcdf"))


def read(path: FilePath) -> Fit | Collection:
    """One fit, or several."""

    def refuse(reason: str) -> InputError:
        return InputError(f"path must be a file from Posterior.save; {str(path)!r} {reason}")

    file = _checks.path(path)
    if not file.is_file():
        raise refuse("does not exist, or is no file")
    try:
        with xr.open_datatree(file, engine="h5netcdf") as opened:
            tree = opened.load()
    except (OSError, ValueError, KeyError, RuntimeError) as error:
        raise refuse(f"is truncated, damaged or not netCDF-4 ({error})") from error
    if METADATA not in tree.attrs:
        raise refuse("is netCDF, but was not written by bayesroc")
    try:
        metadata = metadata_of(tree)
        if metadata["format_version"] > FORMAT_VERSION:
            raise refuse(
                f"has the newer format version {metadata['format_version']}, and this release "
                f"reads up to {FORMAT_VERSION}. Upgrade bayesroc"
            )
        if not is_intact(tree):
            raise refuse("is damaged or was edited: its checksum does not match")
        if "kind" not in metadata:
            return from_tree(tree)
        return metadata["kind"], members_of(tree), tuple(metadata.get("left_out", ()))
    except (json.JSONDecodeError, KeyError, TypeError) as error:
        raise refuse(f"has damaged metadata ({error!r})") from error

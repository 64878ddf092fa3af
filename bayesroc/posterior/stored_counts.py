"""The group of a saved file that holds the counts. docs/file-format.md has the layout."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import xarray as xr
from scipy import sparse

from bayesroc._types import Array
from bayesroc.data.counts import Counts
from bayesroc.data.sampling.base import Sampling
from bayesroc.data.sampling.censored import Censored
from bayesroc.data.sampling.censoring import Censoring
from bayesroc.data.sampling.design import Design
from bayesroc.data.sampling.independent import Independent
from bayesroc.data.sampling.judged import Judged
from bayesroc.data.sampling.partial import PartlyLabelled
from bayesroc.data.sampling.stated import Stated
from bayesroc.data.tally import FollowUp
from bayesroc.priors import Beta

COUNT_FLAGS = (
    "higher_is_positive",
    "fixed",
    "float32",
    "omitted",
    "groups",
    "positive_class",
    "negative_classes",
    "score_name",
    "group_name",
    "levels",
    "detection_limit",
    "follow_up",
)
_COUNT_DIMS = {
    "positives": ("bin",),
    "negatives": ("bin",),
    "cuts": ("cut",),
    "lowest": ("bin",),
    "highest": ("bin",),
}
_FIGURES = ("sensitivity", "specificity", "overall_share")
_ENTRIES = ("rows", "cells", "weights")
_DESIGN_SUMS = {"squared_weights": "squares", "design_effects": "effects", "design_cases": "cases"}


def counts_group(whole: Counts) -> xr.Dataset:
    counts = whole.as_judged.known
    arrays: dict[str, Any] = {
        name: (dims, getattr(counts, name)) for name, dims in _COUNT_DIMS.items()
    }
    if counts.amounts is not None:
        arrays |= {
            "amounts": ("bin", counts.amounts[0]),
            "squared_amounts": ("bin", counts.amounts[1]),
        }
    if whole.unlabelled is not None:
        name = "unlabelled" if whole.labelled else "unlabelled_apart"
        arrays[name] = ("unlabelled_group", "bin"), whole.unlabelled
    if counts.cells is not None:
        arrays["cells"] = ("cell_and_row", "case"), counts.cells
    if counts.groups:
        arrays["group_negatives"], arrays["group_positives"] = (
            (("group", "bin"), table) for table in counts.by_group
        )
    if counts.design is not None:  # a group may have no rows in the last units
        arrays["units"] = (), counts.design.matrix.shape[0]
    if counts.by_amount is not None:
        arrays["by_amount"] = ("amount_field", "amount_cell"), counts.by_amount
    if counts.group_amounts is not None:
        arrays["group_amounts"] = ("power", "group", "bin"), counts.group_amounts
    if counts.design:
        arrays |= _entries("unit", sparse.hstack([counts.design.matrix]))
        for name, field in _DESIGN_SUMS.items():
            values = np.array(getattr(counts.design, field))
            arrays[name] = ("class", "bin")[: values.ndim], values
    designs = counts.design.groups if counts.design else ()
    if designs:
        # The groups' matrices lie side by side.
        arrays |= _entries("group_unit", sparse.hstack([design.matrix for design in designs]))
        for name, field in _DESIGN_SUMS.items():
            values = np.array([getattr(design, field) for design in designs])
            arrays[f"group_{name}"] = ("group", "class", "bin")[: values.ndim], values
    if isinstance(counts.sampling, Censored):
        censoring = counts.sampling.censoring
        arrays |= _entries("exit", censoring.exits) | _entries("exit_mass", censoring.masses)
        by_group = [design.censoring for design in designs if isinstance(design, Censored)]
        parts = by_group or [censoring]
        arrays["exit_widths"] = "exit_group", [part.exits.shape[1] for part in parts]
    return xr.Dataset(arrays | _noisy_arrays(whole.sampling))


def _noisy_arrays(sampling: Sampling) -> dict[str, Any]:
    if isinstance(sampling, Stated):
        figures = {name: getattr(sampling, name) for name in _FIGURES}
        return {name: _figure_array(name, figure) for name, figure in figures.items() if figure}
    if not isinstance(sampling, Judged):
        return {}
    cell = "unlabelled_group", "grade", "bin"
    arrays = {
        "by_grade": (("state", *cell), sampling.cells),
        "grades": ("lowest_grade", sampling.grades),
        "guesses": (("guess", *cell[1:]), sampling.guesses),
        "stands_for": (cell, sampling.stands_for),
    }
    if sampling.units is None:
        return arrays
    return arrays | _entries("judged", sampling.units) | {"units": ((), sampling.units.shape[0])}


def _figure_array(name: str, figure: float | Beta) -> tuple[str, list[float]]:
    return f"{name}_parameter", [figure.a, figure.b] if isinstance(figure, Beta) else [figure]


def _figure(saved: Array) -> float | Beta:
    return Beta(*saved.tolist()) if len(saved) > 1 else float(saved[0])


def _judged(saved: dict[str, Array]) -> Judged:
    cells, units = saved["by_grade"], None
    if "judged_rows" in saved:
        units = _matrix(saved, "judged", (int(saved["units"]), cells.size))
    return Judged.of(cells, saved["grades"], units, saved["guesses"], saved["stands_for"])


def _entries(name: str, matrix: Any) -> dict[str, Any]:
    entries = matrix.tocoo()
    parts = entries.row.astype(np.int64), entries.col.astype(np.int64), entries.data
    return {
        f"{name}_{key}": (f"{name}_entry", part) for key, part in zip(_ENTRIES, parts, strict=True)
    }


def _matrix(saved: dict[str, Array], name: str, shape: tuple[int, int]) -> Any:
    rows, cells, weights = (saved[f"{name}_{key}"] for key in _ENTRIES)
    return sparse.csr_array((weights, (rows, cells)), shape)


def _design(saved: dict[str, Array], sources: tuple[str, ...], groups: int) -> Design:
    units = int(saved.get("units", saved["unit_rows"].max() + 1))
    n_masses = 3 if "amounts" in saved else 2
    width = n_masses * len(saved["positives"])
    matrices = [_matrix(saved, "unit", (units, width))]
    sums = [[saved[name] for name in _DESIGN_SUMS]]
    if groups:
        side_by_side = _matrix(saved, "group_unit", (units, groups * width)).tocsc()
        for index in range(groups):
            matrices.append(side_by_side[:, index * width : (index + 1) * width].tocsr())
            sums.append([saved[f"group_{name}"][index] for name in _DESIGN_SUMS])
    designs = [
        Design(sources, matrix, squares, effects, cases)
        for matrix, (squares, effects, cases) in zip(matrices, sums, strict=True)
    ]
    if "exit_widths" in saved:
        edges = np.r_[0, saved["exit_widths"].cumsum()]
        exits = _matrix(saved, "exit", (units, edges[-1]))
        masses = _matrix(saved, "exit_mass", (width, edges[-1]))
        spans = [(0, edges[-1])]
        if len(edges) > 2:  # each group has its own censoring
            spans += pairwise(edges)
        for index, (start, stop) in enumerate(spans):
            censoring = Censoring(exits[:, start:stop], masses[:, start:stop])
            designs[index] = Censored.of(designs[index], censoring)
    return replace(designs[0], groups=tuple(designs[1:]))


def _sampling(saved: dict[str, Array], metadata: dict[str, Any], labelled: Counts) -> Sampling:
    if "unit_rows" in saved:
        return _design(saved, tuple(metadata["design"]), len(labelled.groups))
    if "by_grade" in saved:
        return _judged(saved)
    if "unlabelled" in saved:
        return PartlyLabelled(labelled=labelled.table, unlabelled=saved["unlabelled"])
    return Independent(saved.get("unlabelled_apart"))


def counts_from(saved: dict[str, Array], metadata: dict[str, Any]) -> Counts:
    flags = metadata["counts"]
    fields = {name: saved[name] for name in _COUNT_DIMS} | flags
    fields |= {
        name: tuple(flags.get(name, ()))
        for name in ("groups", "levels", "noisy_levels", "negative_classes")
    }
    if isinstance(flags.get("group_name"), list):
        fields["group_name"] = tuple(flags["group_name"])
    fields |= {name: saved.get(name) for name in ("cells", "by_amount", "group_amounts")}
    if "amounts" in saved:
        fields["amounts"] = np.array([saved["amounts"], saved["squared_amounts"]])
    if flags["groups"]:
        fields["by_group"] = np.array([saved["group_negatives"], saved["group_positives"]])
    fields["follow_up"] = tuple(FollowUp(*record) for record in flags.get("follow_up", ()))
    labelled = Counts(**fields)
    sampling = _sampling(saved, metadata, labelled)
    if "sensitivity" in saved:
        figures: dict[str, Any] = {name: _figure(saved[name]) for name in saved.keys() & _FIGURES}
        sampling = Stated(labelled, sampling, **figures)
    return labelled.sampled_as(sampling)

"""From times and events to counts of the cases that have had the event by a horizon."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from bayesroc import _checks
from bayesroc._names import name_of
from bayesroc._types import Array
from bayesroc.data.binning import Bins, bin_of
from bayesroc.data.cases import Cases, check_largest_amount
from bayesroc.data.censoring import Censoring, Strata, groups_differ
from bayesroc.data.counts import Counts, FollowUp, count_cases
from bayesroc.data.design import designs_of, sources_of, units_of
from bayesroc.data.events import Events
from bayesroc.data.groups import group_names, rows_by_group
from bayesroc.errors import InputError, ReliabilityWarning, errors_for

_FEW, _FEW_SHARE = 20, 0.1
# Past both, a wrong risk for the cases that others stand in for outweighs the rates' own error.
_MANY_STRANDED, _STRANDED_SHARE = 50, 0.1


def count_follow_up(
    cases: Cases,
    horizon: float,
    events: Events,
    cuts: Array | None,
    splits: Any = (),
    in_days: bool = False,
) -> Counts:
    """`cases` have a `time`, and no classes yet. `in_days` says that the times were durations."""
    time, cause = cases.time, events.cause
    assert time is not None
    members = whole = {"": np.arange(len(time))}
    if cases.group is not None:
        rows = rows_by_group(cases.group)
        members = dict(zip(group_names(list(rows)), rows.values(), strict=True))
    for name, own in (whole | members).items():
        if (longest := time[own].max()) < horizon or horizon <= 0:
            with errors_for(name) if name else nullcontext():
                rule = f"over 0, and within the longest follow-up, {longest:g}"
                raise _checks.refuse("horizon", rule, horizon)
    ended = ~events.is_censored & (time <= horizon)
    positive, censored = ended & events.is_cause, events.is_censored & (time < horizon)
    if not positive.any():
        raise InputError(f"horizon must leave time for an event; got none by {horizon:g}")
    if cases.amount is not None:
        check_largest_amount(cases.amount[positive].max())
    kinds = np.array([censored, ended & ~positive, ~ended & ~censored])
    records = [
        FollowUp(horizon, cause, *kinds[:, own].sum(axis=1).tolist())
        for own in (whole | members).values()
    ]
    label = f"event {cause} by time {name_of(horizon)}" + " days" * in_days
    cases = replace(cases, positive=positive, positive_class=label)
    found = [*_few_remain(records, members)]
    if not censored.any():
        counts = count_cases(cases, cuts, splits=splits)
    else:
        weight = np.ones(len(time)) if cases.weight is None else cases.weight
        columns = cases.score, time.clip(max=horizon), censored, weight
        # Many small curves would each be a little off, and all the same way.
        if members is not whole and not groups_differ(*columns[1:3], list(members.values())):
            members = whole
        strata = [Strata(*(column[own] for column in columns)) for own in members.values()]
        counts = _weighted(cases, list(members.values()), strata, cuts, splits)
        stranded = [*_stranded(cases, list(members.values()), strata)]
        found = found or stranded
    return replace(counts, follow_up=tuple(records), warnings=(*counts.warnings, *found))


def _weighted(
    cases: Cases, members: list[Array], strata: list[Strata], cuts: Array | None, splits: Any
) -> Counts:
    weight = np.zeros(len(cases.score))
    for rows, own in zip(members, strata, strict=True):
        weight[rows] = own.weights
    # Censored cases have no weight of their own, but their units move the others'.
    weighted = replace(cases, weight=weight, by_design=True)
    counts = count_cases(weighted.take(weight > 0), cuts, splits=splits)
    bins = Bins(*(getattr(counts, name) for name in Bins._fields))
    units, width = units_of(cases), len(counts.positives)
    place = bin_of(cases.score, bins)
    by_cell = _indicator(cases.positive * width + place, 2 * width)
    if cases.amount is not None:
        by_amount = _indicator(place, width) * (cases.amount * cases.positive)
        by_cell = sparse.vstack([by_cell, by_amount], format="csc")
    by_unit = _indicator(units, units.max() + 1)
    parts = [
        own.censoring(by_unit[:, rows], by_cell[:, rows])
        for rows, own in zip(members, strata, strict=True)
    ]
    # A group that shares its weights with the others has little say in them.
    own_parts = parts if len(parts) > 1 else [None] * len(counts.groups)
    whole, *each = (
        replace(design, sources=(*sources_of(cases), "censoring"), censoring=own)
        for design, own in zip(
            designs_of(weighted, bins, False), [Censoring.joined(parts), *own_parts], strict=True
        )
    )
    counts = replace(counts, design=whole, group_designs=tuple(each))
    return counts.with_finest(lambda: _weighted(cases, members, strata, None, ()))


def _indicator(rows: Array, size: int) -> Any:
    return sparse.csc_array((np.ones(len(rows)), (rows, np.arange(len(rows)))), (size, len(rows)))


def _few_remain(records: list[FollowUp], members: dict[str, Array]) -> Iterator[ReliabilityWarning]:
    few = [
        f"{own.remaining:,} for {own.censored:,} censored{f' in {name!r}' * bool(name)}"
        for name, own in zip(members, records[-len(members) :], strict=True)
        if own.censored and own.remaining < max(_FEW, _FEW_SHARE * own.censored)
    ]
    if few:
        more = f"; and so in {len(few) - 3} more groups" * (len(few) > 3)
        yield ReliabilityWarning(
            f"Few cases remain event-free at the horizon to stand in for the others: "
            f"{'; '.join(few[:3])}{more}. Intervals may be too narrow. Choose an earlier horizon.",
            "few-at-horizon",
        )


def _stranded(
    cases: Cases, members: list[Array], strata: list[Strata]
) -> Iterator[ReliabilityWarning]:
    rows = np.concatenate([rows[own.stranded] for rows, own in zip(members, strata, strict=True)])
    if not len(rows):
        return
    scores = cases.score[rows] * (1 if cases.higher_is_positive else -1)
    which = f"{len(rows):,} cases with scores from {scores.min():.4g} to {scores.max():.4g}"
    if len(rows) >= max(_MANY_STRANDED, _STRANDED_SHARE * len(cases.score)):
        raise InputError(
            f"horizon must be one that cases of all scores were followed to; hardly any of {which} "
            "was, so their risk is not known. Choose an earlier horizon"
        )
    yield ReliabilityWarning(
        f"Among {which}, hardly any was followed to the horizon. Cases with other scores stand "
        "in for them. Choose an earlier horizon.",
        "few-at-horizon",
    )

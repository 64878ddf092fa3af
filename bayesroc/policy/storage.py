"""A rule's JSON, which JavaScript must read as Python does. docs/file-format.md describes it."""

import json
import math
from collections.abc import Mapping
from typing import Any

from bayesroc import _checks
from bayesroc._json import jsonable
from bayesroc._names import name_of
from bayesroc._version import __version__
from bayesroc.data.columns import LARGEST_EXACT_INTEGER
from bayesroc.errors import InputError

FORMAT = "bayesroc policy"
FORMAT_VERSION = 2
RULE_ENTRIES = ("higher_is_positive", "levels", "actions", "thresholds", "odds")
_INFINITIES = ("Infinity", "-Infinity", "inf", "-inf")  # the last two are version 1's


def _for_javascript(number: float) -> float | str:
    """As text, if JSON lacks the number or JavaScript would round it."""
    if isinstance(number, int):
        return str(number) if abs(number) >= LARGEST_EXACT_INTEGER else number
    if math.isinf(number):
        return "Infinity" if number > 0 else "-Infinity"
    return number


def as_about(about: Any) -> dict[str, Any]:
    """As JSON will give it back. A date, or whatever else JSON lacks, becomes its text."""
    if not isinstance(about, Mapping):
        raise _checks.refuse("about", "a dict", about)
    try:
        plain = jsonable({"bayesroc_version": __version__, **about}, _for_javascript)
        entries = dict(json.loads(json.dumps(plain, default=name_of)))
        # A seed is of use only as a number.
        settings = entries.get("settings")
        if isinstance(settings, dict) and str(settings.get("seed")).isdecimal():
            settings["seed"] = int(settings["seed"])
    except (ValueError, RecursionError):
        raise _checks.refuse("about", "data that JSON can hold", about) from None
    return entries


def write(rule: Mapping[str, Any], about: Mapping[str, Any]) -> str:
    head = {"format": FORMAT, "format_version": FORMAT_VERSION}
    entries = jsonable({**head, **about, **head, **rule}, _for_javascript)
    # An entry a line, so that a change of rule shows in a diff.
    lines = (
        f"  {json.dumps(name)}: {json.dumps(value, allow_nan=False)}"
        for name, value in entries.items()
    )
    return "{\n" + ",\n".join(lines) + "\n}\n"


def read(text: str | bytes) -> dict[str, Any]:
    """The arguments of `Policy`, from any version so far."""
    try:
        saved = json.loads(text.removeprefix("\ufeff") if isinstance(text, str) else text)
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(
            f"a policy must be JSON text from to_json, not a file's name; got: {error}"
        ) from None
    if not isinstance(saved, dict) or saved.pop("format", None) != FORMAT:
        raise InputError(f"a policy must be JSON from to_json; got no format of {FORMAT!r}")
    version = _checks.whole("format_version", saved.pop("format_version", None))
    if version > FORMAT_VERSION:
        raise InputError(
            f"the policy has the newer format version {version}, and this release reads up "
            f"to {FORMAT_VERSION}. Upgrade bayesroc"
        )
    if missing := [name for name in RULE_ENTRIES if name not in saved]:
        raise InputError(f"a policy must have all of its entries; got none for {missing}")
    rule = {name: saved.pop(name) for name in RULE_ENTRIES}
    thresholds = rule["thresholds"]
    if isinstance(thresholds, dict):
        thresholds = {group: _with_infinities(listed) for group, listed in thresholds.items()}
    return rule | {"thresholds": _with_infinities(thresholds), "about": saved}


def _with_infinities(thresholds: Any) -> Any:
    def number(value: Any) -> Any:
        return float(value) if value in _INFINITIES else value

    return list(map(number, thresholds)) if isinstance(thresholds, list) else number(thresholds)

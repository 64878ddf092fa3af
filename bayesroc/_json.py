"""Results and records as plain data for strict JSON."""

import math
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from bayesroc._loaded import is_instance

# MLflow takes names of up to 250 letters, digits and a few marks, and reads "/" and ".." as paths.
_LONGEST_KEY = 240
_OUTCOME_TEXTS = ("decided_by",)  # which change from run to run, so must stay out of keys
_SIGNS = {">=": "min", "<=": "max"}


def _as_in_results(number: float) -> float | str:
    return str(number) if abs(number) == math.inf else number


def jsonable(value: Any, spell: Callable[[float], float | str] = _as_in_results) -> Any:
    """NaN becomes None. Other numbers go through `spell`: by default, infinity becomes "inf"."""
    if is_instance(value, "pandas", "DataFrame"):
        value = value.to_dict("index")
    elif hasattr(value, "to_dict"):
        value = value.to_dict()
    elif hasattr(value, "_asdict"):
        value = value._asdict()
    elif isinstance(value, np.ndarray):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): jsonable(member, spell) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return [jsonable(member, spell) for member in value]
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and math.isnan(value):
        return None
    return spell(value) if isinstance(value, int | float) else value


def flat_numbers(record: Mapping[str, Any], prefix: str = "") -> dict[str, float]:
    """The finite numbers in `jsonable` data, each under its path, such as "rates.tpr.mean"."""
    numbers: dict[str, float] = {}
    for path, value in _leaves(record, (prefix,) if prefix else ()):
        key = name = ".".join(map(_key_part, path))[:_LONGEST_KEY]
        repeat = 1
        while key in numbers:  # names that differ only in marks that a key can't have
            repeat += 1
            key = f"{name}_{repeat}"
        numbers[key] = value
    return numbers


def _leaves(value: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], float]]:
    if isinstance(value, Mapping):
        for key, member in value.items():
            yield from _leaves(member, (*path, key))
    elif isinstance(value, list):
        for index, member in enumerate(value):
            yield from _leaves(member, (*path, *(_names_in(member) or [str(index)])))
    elif isinstance(value, int | float) and math.isfinite(value):
        yield path, float(value)


def _names_in(member: Any) -> list[str]:
    """A record in a list goes by its texts, such as its constraint, which outlast its position."""
    fields = member if isinstance(member, Mapping) else {}
    texts = [value for key, value in fields.items() if key not in _OUTCOME_TEXTS]
    return [text for text in texts if isinstance(text, str) and text not in ("inf", "-inf")]


def _key_part(name: str) -> str:
    spelt = " ".join(_SIGNS.get(word, word) for word in name.split())
    return "_".join(re.findall(r"(?:-(?=\d))?\w+(?:-\w+)*", spelt)) or "_"

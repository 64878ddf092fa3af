"""Results and records as plain data for strict JSON."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from bayesroc._loaded import is_instance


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

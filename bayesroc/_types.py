"""Type aliases shared by every layer."""

from os import PathLike
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
FilePath: TypeAlias = str | PathLike[str]
Seed: TypeAlias = int | np.random.Generator | np.random.SeedSequence | None

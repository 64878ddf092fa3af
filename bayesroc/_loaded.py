"""Recognising a slow library's objects without importing it: none exist until someone has."""

import sys
from typing import Any


def is_instance(value: Any, library: str, *class_names: str) -> bool:
    module = sys.modules.get(library)
    # A library that another thread is still importing may lack the name as yet.
    return any(isinstance(value, getattr(module, name, ())) for name in class_names)

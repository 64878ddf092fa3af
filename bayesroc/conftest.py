"""Docstring examples may write files, so they run in a scratch folder."""

import pytest


@pytest.fixture(autouse=True)
def _doctests_in_scratch_folder(request, monkeypatch):
    if isinstance(request.node, pytest.DoctestItem):
        monkeypatch.chdir(request.getfixturevalue("tmp_path"))

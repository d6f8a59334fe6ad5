"""The fuzz targets, on their seeds and on each input that has ever broken one."""

import importlib

import pytest
from fuzzing import TARGETS

MODULES = {name: importlib.import_module(f"fuzzing.{name}") for name in TARGETS}


@pytest.mark.parametrize("name", TARGETS)
def test_seeds(name, tmp_path):
    for data in MODULES[name].SEEDS:
        MODULES[name].check(data, tmp_path.resolve())


@pytest.mark.parametrize(("name", "case"), [(name, case) for name in TARGETS for case in MODULES[name].FOUND])
def test_what_was_found(name, case, tmp_path):
    MODULES[name].check(MODULES[name].FOUND[case], tmp_path.resolve())

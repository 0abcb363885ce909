"""The examples in the source's docstrings."""

import doctest
from importlib import import_module

import pytest

from tests.support.sources import SOURCES


@pytest.mark.parametrize("module", [name for name, text in SOURCES.items() if ">>> " in text])
def test_examples_hold(module):
    results = doctest.testmod(import_module(module))
    assert results.attempted
    assert not results.failed

import pytest

on_both_engines = pytest.mark.parametrize("engine", ["sqlite", "postgresql"])

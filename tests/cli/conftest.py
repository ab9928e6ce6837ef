import pytest

from glasskern.runtime import jit


@pytest.fixture(autouse=True)
def no_word_of_compiling(monkeypatch):
    """Whether a command has to compile depends on which tests ran before it."""
    monkeypatch.setattr(jit, "announce_compilation", lambda: None)

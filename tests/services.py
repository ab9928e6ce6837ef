"""Programs that some tests need. Without one, those tests are skipped; in CI they fail."""

import os

import pytest


def lacking(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)

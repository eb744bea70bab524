import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared():
    """The folder of third-party data and reference values, which the project does not hold."""
    folder = os.environ.get("COMPASS_SHARED")
    if not folder:
        pytest.skip("set COMPASS_SHARED to a folder holding data/ and reference/")
    return Path(folder).resolve()

import os
from pathlib import Path

import pytest


def pytest_collection_modifyitems(items):
    for item in items:
        if "data_dir" in item.fixturenames:
            item.add_marker("data")


@pytest.fixture(scope="session")
def data_dir():
    """The folder of public data sets, which is not part of the repository."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("VIEWFOLD_DATA", default))
    if not folder.is_dir():
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"no data sets in {folder}; set VIEWFOLD_DATA")
    return folder

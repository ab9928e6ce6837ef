import pytest

from glasskern.tables.files.options import FileOptions
from glasskern.tables.files.table_file import read_file


@pytest.fixture
def opened(tmp_path):
    def open_file(content, name="q[1].csv", **flags):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_file(path, FileOptions(**flags))

    return open_file


@pytest.fixture
def read(opened):
    def read_all(content, **flags):
        file = opened(content, **flags)
        return file.infer(list(file.cells)).reset_index(drop=True)

    return read_all

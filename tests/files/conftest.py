import pytest

from crawler.files import FileFormat, read_recordings


@pytest.fixture
def notes():
    return []


@pytest.fixture
def read(tmp_path, notes):
    """Saves text or bytes as a file and reads it back, adding to `notes`."""

    def save_and_read(content, name="data.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_recordings([path], FileFormat(**options), notes.append)

    return save_and_read

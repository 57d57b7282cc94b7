import sqlite3

import pytest

from crawler.errors import InputError
from crawler.runtime.database import FILE_NAME, FORMAT_VERSION, Database


def test_a_second_writer_is_refused(tmp_path):
    first = Database(tmp_path)
    with pytest.raises(InputError, match="Another daemon"):
        Database(tmp_path)
    first.close()
    Database(tmp_path).close()


def test_a_newer_format_is_refused_untouched(tmp_path):
    connection = sqlite3.connect(tmp_path / FILE_NAME)
    connection.execute(f"PRAGMA user_version = {FORMAT_VERSION + 1}")
    connection.close()
    before = (tmp_path / FILE_NAME).read_bytes()
    with pytest.raises(InputError, match="newer release"):
        Database(tmp_path)
    assert (tmp_path / FILE_NAME).read_bytes() == before

import os
import sqlite3
import stat

import pytest

from crawler.errors import InputError
from crawler.runtime.database import FILE_NAME, FORMAT_VERSION, Database, reading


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


def test_no_file_is_readable_by_others_in_a_folder_that_was_made_beforehand(tmp_path):
    def modes():
        return {path.name: stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()}

    private = dict.fromkeys(["lock", FILE_NAME, f"{FILE_NAME}-wal", f"{FILE_NAME}-shm"], 0o600)
    umask = os.umask(0)
    try:
        database = Database(tmp_path)
    finally:
        os.umask(umask)
    assert modes() == private
    with reading(tmp_path):  # it keeps the side files, as a crash would
        database.close()
        for path in tmp_path.iterdir():
            path.chmod(0o644)
        Database(tmp_path).close()
        assert modes() == private

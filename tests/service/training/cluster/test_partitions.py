from pathlib import Path

import pytest

from service.training.cluster.partitions import find_files

DATA = ["feb.parquet", "jan.parquet/part-0.parquet", "jan.parquet/part-1.parquet"]
NOT_DATA = ["jan.parquet/_SUCCESS", "jan.parquet/_temporary/0/part-0.parquet", ".old/a.parquet"]


@pytest.fixture
def folder(tmp_path):
    for name in DATA + NOT_DATA:
        (file := tmp_path / "_exports" / name).parent.mkdir(parents=True, exist_ok=True)
        file.touch()
    (tmp_path / "_exports/latest.parquet").symlink_to("feb.parquet")
    return tmp_path / "_exports"


@pytest.mark.parametrize("pattern", ["", "*", "**", "*.parquet", "**/*.parquet"])
def test_each_file_of_data_is_found_once(folder, pattern):
    assert [str(Path(f).relative_to(folder)) for f in find_files(f"{folder}/{pattern}")] == DATA

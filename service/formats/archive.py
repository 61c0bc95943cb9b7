"""Raw rows as the store keeps them: a zip of JSON, Parquet and npy, with no cell interpreted."""

import io
import json
from datetime import date, time
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import polars as pl

from service.formats.raw import Cells, Percent, RawMatrix, RawTable

OUTLINE, SERIES, MATRIX = "table.json", "columns.parquet", "X.npy"


def pack_rows(data: RawTable | RawMatrix) -> bytes:
    with ZipFile(file := io.BytesIO(), "w") as archive:
        if isinstance(data, RawMatrix):
            with archive.open(MATRIX, "w", force_zip64=True) as member:
                np.save(member, data.X, allow_pickle=False)
            beside = {"y": data.y, "sample_weight": data.sample_weight}
            columns = {name: cells for name, cells in beside.items() if cells is not None}
            outline: dict[str, object] = {"feature_names": data.feature_names}
        else:
            columns, outline = data.columns, {"written": data.written}
        # A list may mix types, as no column of Parquet can.
        lists = {name: c if isinstance(c, list) else None for name, c in columns.items()}
        outline["percents"] = {
            name: [row for row, cell in enumerate(cells) if type(cell) is Percent]
            for name, cells in lists.items()
            if cells and Percent in set(map(type, cells))
        }
        text = json.dumps(outline | {"source": data.source, "columns": lists}, default=_as_text)
        archive.writestr(OUTLINE, text, ZIP_DEFLATED, compresslevel=1)
        if series := {name: c for name, c in columns.items() if isinstance(c, pl.Series)}:
            pl.DataFrame(series).write_parquet(parquet := io.BytesIO(), compression_level=1)
            archive.writestr(SERIES, parquet.getbuffer())
    return file.getvalue()


def unpack_rows(packed: bytes) -> RawTable | RawMatrix:
    with ZipFile(io.BytesIO(packed)) as archive:
        outline = json.loads(archive.read(OUTLINE))
        columns: dict[str, Cells] = outline.pop("columns")
        for name, rows in outline.pop("percents").items():
            for row in rows:
                columns[name][row] = Percent(columns[name][row])
        if SERIES in archive.namelist():
            columns |= pl.read_parquet(archive.read(SERIES)).to_dict()
        if MATRIX not in archive.namelist():
            return RawTable(columns, **outline)
        with archive.open(MATRIX) as member:
            return RawMatrix(np.load(member, allow_pickle=False), **outline | columns)


def _as_text(cell: date | time) -> str:
    return cell.isoformat()

"""Reads a pandas DataFrame as a source table."""

import pandas as pd
import pyarrow as pa

from forecase.logs.cells import text_array
from forecase.logs.source_table import SourceTable


def read_frame(frame: pd.DataFrame) -> SourceTable:
    return SourceTable(
        "The DataFrame",
        [str(name).strip() for name in frame.columns],
        lambda index: _values(frame.iloc[:, index]),
        lambda row: f"index {frame.index[row]}",
    )


def _values(series: pd.Series) -> pa.Array | pa.ChunkedArray:
    if isinstance(series.dtype, pd.CategoricalDtype):
        return _values(series.cat.categories.to_series()).take(
            pa.array(series.cat.codes.to_numpy(), mask=series.isna().to_numpy())
        )
    if series.dtype.kind in "biufM" or isinstance(series.dtype, pd.StringDtype):
        return pa.array(series, from_pandas=True)
    # Objects may mix types, or times with and without a zone, which Arrow would make alike.
    return text_array(series)

"""Parquet gives its number of rows at four levels. Polars goes by the file's own, and does not show the others."""

import errno
from pathlib import Path
from typing import Any, BinaryIO

from thrift.protocol.TCompactProtocol import TCompactProtocol
from thrift.Thrift import TException, TType
from thrift.transport.TTransport import TFileObjectTransport

# The numbers of fields, as the format's `parquet.thrift` gives them.
_NUM_ROWS, _ROW_GROUPS = 3, 4  # FileMetaData, and the first also in RowGroup
_COLUMNS = 1  # RowGroup
_META_DATA = 3  # ColumnChunk
_NUM_VALUES, _COMPRESSED_SIZE, _DATA_OFFSET, _DICTIONARY_OFFSET = 5, 7, 9, 11  # ColumnMetaData
_PAGE_SIZE, _DATA_PAGE, _DATA_PAGE_V2 = 3, 5, 8  # PageHeader
_PAGE_VALUES = 1  # DataPageHeader, of either version


def counts_agree(path: Path, *, has_flat_column: bool) -> bool:
    """Whether the file, its row groups, their columns and one column's pages all have the same rows.

    A column of lists has at least one value for each row, and a flat one exactly one.
    """
    try:
        with path.open("rb") as file:
            file.seek(-8, 2)
            file.seek(-8 - int.from_bytes(file.read(4), "little"), 2)
            footer = _read_struct(file)
            for group in footer[_ROW_GROUPS]:
                shortest = min((column[_META_DATA] for column in group[_COLUMNS]), key=lambda each: each[_NUM_VALUES])
                if _values_in_pages(file, shortest) != shortest[_NUM_VALUES]:
                    return False
                if has_flat_column and shortest[_NUM_VALUES] != group[_NUM_ROWS]:
                    return False
            return bool(footer[_NUM_ROWS] == sum(group[_NUM_ROWS] for group in footer[_ROW_GROUPS]))
    except (TException, AttributeError, EOFError, LookupError, TypeError, ValueError, RecursionError):
        return False
    except OSError as error:
        if error.errno != errno.EINVAL:  # That one is a seek to a nonsensical offset.
            raise
        return False


def _values_in_pages(file: BinaryIO, column: dict[int, Any]) -> int:
    end = file.seek(column.get(_DICTIONARY_OFFSET) or column[_DATA_OFFSET]) + column[_COMPRESSED_SIZE]
    values = 0
    while file.tell() < end:
        header = _read_struct(file)
        values += (header.get(_DATA_PAGE) or header.get(_DATA_PAGE_V2) or {}).get(_PAGE_VALUES, 0)
        file.seek(abs(header[_PAGE_SIZE]), 1)
    return values


def _read_struct(file: BinaryIO) -> dict[int, Any]:
    return dict(_read(TCompactProtocol(TFileObjectTransport(file)), TType.STRUCT))


def _read(thrift: TCompactProtocol, kind: int) -> Any:
    """A struct is a dict by the numbers of its fields. Only structs, lists and whole numbers are kept."""
    match kind:
        case TType.STRUCT:
            fields = {}
            thrift.readStructBegin()
            while (field := thrift.readFieldBegin())[1] != TType.STOP:
                fields[field[2]] = _read(thrift, field[1])
                thrift.readFieldEnd()
            thrift.readStructEnd()
            return fields
        case TType.LIST:
            element, size = thrift.readListBegin()
            elements = [_read(thrift, element) for _ in range(size)]
            thrift.readListEnd()
            return elements
        case TType.I32 | TType.I64:
            return thrift.readI64()
        case TType.STRING:
            thrift.readBinary()  # Skipping would decode it, and it need not be text.
        case _:
            thrift.skip(kind)
    return None

"""Files that come gzipped or zipped."""

import gzip
import lzma
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from io import BufferedIOBase
from pathlib import Path
from typing import IO

from recon_assets.formats import limits
from recon_schemas.problems import Problem, Rejected

_GZIP, ZIP = b"\x1f\x8b", b"PK\x03\x04"
_OPEN_FILES = Path("/proc/self/fd")


def head_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(limits.HEAD_BYTES)


@contextmanager
def unpacked(path: Path) -> Iterator[Path]:
    """The file itself, or the one file packed in it. A workbook is a zip too, and is left as it is."""
    size = path.stat().st_size
    check_size(size, size)
    with ExitStack() as stack:
        with unpacking():
            if packed := _open_packed(path, stack):
                path = _copy(packed, size, stack)
                if _open_packed(path, stack):
                    raise limits.exceeded("An archive inside an archive", "one level of packing")
        yield path


@contextmanager
def unpacking() -> Iterator[None]:
    """Turns the ways in which an archive can be damaged into a rejection."""
    try:
        yield
    except (OSError, zipfile.BadZipFile, EOFError, zlib.error, lzma.LZMAError, RuntimeError, ValueError) as error:
        # The disk's own errors have a number. So has a seek to a nonsensical offset, which is the archive's fault.
        if isinstance(error, OSError) and error.errno not in (None, 22):
            raise
        message = "The archive is damaged, cut short or encrypted."
        raise Rejected(Problem("UNREADABLE", message, "Have it sent again, whole and with no password.")) from None


def check_size(size: int, packed_size: int) -> None:
    if size > limits.MAX_FILE_BYTES:
        raise limits.exceeded("The file, unpacked,", f"{limits.MAX_FILE_BYTES // 2**30} GiB")
    if size > max(packed_size * limits.MAX_PACKING_RATIO, 16 * limits.MIB):
        raise limits.exceeded("The file, unpacked,", f"{limits.MAX_PACKING_RATIO} times its packed size")


def _open_packed(path: Path, stack: ExitStack) -> IO[bytes] | BufferedIOBase | None:
    head = head_of(path)
    if head.startswith(_GZIP):
        return stack.enter_context(gzip.open(path))
    if not head.startswith(ZIP):
        return None
    archive = stack.enter_context(zipfile.ZipFile(path))
    if "xl/workbook.xml" in archive.namelist():
        return None
    # Archivers on macOS add hidden files of their own.
    members = [m for m in archive.infolist() if m.filename.rpartition("/")[2][:1] not in ("", ".")]
    if len(members) != 1:
        message = f"The archive holds {len(members)} files."
        raise Rejected(Problem("UNSUPPORTED", message, "Have each file sent in an archive of its own."))
    check_size(members[0].file_size, path.stat().st_size)
    return stack.enter_context(archive.open(members[0]))


def _copy(packed: IO[bytes] | BufferedIOBase, packed_size: int, stack: ExitStack) -> Path:
    # The copy may hold card numbers. Where the system allows it has no name, so not even a crash leaves it behind.
    nameless = _OPEN_FILES.is_dir()
    copy = stack.enter_context(tempfile.TemporaryFile() if nameless else tempfile.NamedTemporaryFile())  # noqa: SIM115
    while chunk := packed.read(limits.MIB):
        check_size(copy.tell() + len(chunk), packed_size)
        copy.write(chunk)
    copy.flush()
    return _OPEN_FILES / str(copy.fileno()) if nameless else Path(copy.name)

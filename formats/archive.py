"""Zip files, which hold NumPy arrays or posteriordb's JSON."""

import zipfile
import zlib
from pathlib import Path

from samplerbench.core.errors import Error
from samplerbench.formats.names import listed
from samplerbench.formats.numpy_arrays import read_npz
from samplerbench.formats.posteriordb import read_posteriordb
from samplerbench.formats.reader import ZARR_MARKS, FileContents, ReadRequest, zarr_refusal


def read_archive(path: Path, request: ReadRequest) -> FileContents:
    try:
        with zipfile.ZipFile(path) as archive:
            members = [
                member
                for member in archive.infolist()
                if not member.is_dir() and not member.filename.startswith("__MACOSX/")
            ]
            names = [member.filename for member in members]
            if any(member.flag_bits & 1 for member in members):
                raise Error("It is encrypted. Unpack it first.")
            if names and all(name.endswith(".npy") for name in names):
                return read_npz(archive, members, request)
            if len(names) == 1 and names[0].lower().endswith(".json"):
                with archive.open(members[0]) as file:
                    return read_posteriordb(file, members[0].file_size, request)
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeDecodeError) as error:
        raise Error(f"It is a zip file that is cut off or damaged ({error}). Save it again.") from None
    if any(name.endswith(ZARR_MARKS) for name in names):
        raise zarr_refusal()
    if "[Content_Types].xml" in names or "mimetype" in names:
        raise Error("It is a spreadsheet's workbook. Save the sheet as CSV.")
    raise Error(
        f"It is a zip file of {listed(names) or 'nothing'}, not of arrays or of one JSON file. Unpack it."
    )

"""Hands a file to the reader of its format, which its first bytes tell. Only that reader is imported."""

from pathlib import Path

from samplerbench.core.errors import Error
from samplerbench.formats.reader import ZARR_MARKS, FileContents, ReadRequest, zarr_refusal

_NOT_READ = {
    (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"): (
        "a pickle, which is never loaded, since it can run code. Save the draws with numpy.save"
    ),
    (b"\x1f\x8b", b"BZh9", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd"): (
        "compressed, or R's own format. Unpack it; or in R, save the draws with "
        "write.csv(posterior::as_draws_df(draws), 'draws.csv')"
    ),
    (b"CDF\x01", b"CDF\x02", b"CDF\x05"): "netCDF-3. Save it as netCDF-4, as ArviZ does",
    (b"\xd0\xcf\x11\xe0",): "a spreadsheet's workbook. Save the sheet as CSV",
    (b"ARROW1",): "a Feather file. Save it as Parquet",
    (b"MATLAB 5.0", b"MATLAB 7.3"): (
        "a MATLAB file. Save the draws, a row for each, with writematrix(draws, 'draws.csv')"
    ),
}


def read_file(path: Path, request: ReadRequest) -> FileContents:
    if any((path / name).exists() for name in ZARR_MARKS):
        raise zarr_refusal()
    if path.exists() and not path.is_file():
        raise Error(f"It is a {'folder' if path.is_dir() else 'pipe or a device'}. Name files of draws.")
    with path.open("rb") as file:
        start = file.read(64)
        if (
            start.removeprefix(b"\xef\xbb\xbf").lstrip().startswith((b"[", b"{"))
            and ".json" in path.name.lower()
        ):
            from samplerbench.formats.posteriordb import read_posteriordb

            file.seek(0)
            return read_posteriordb(file, path.stat().st_size, request)
    if start.startswith(b"\x93NUMPY"):
        from samplerbench.formats.numpy_arrays import read_npy

        return read_npy(path, request)
    if start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        from samplerbench.formats.archive import read_archive

        return read_archive(path, request)
    if start.startswith(b"\x89HDF"):
        from samplerbench.formats.hdf5 import read_hdf5

        return read_hdf5(path, request)
    if start.startswith(b"PAR1\x15"):  # the byte after the signature tells it from a column named PAR1
        from samplerbench.formats.parquet import read_parquet

        return read_parquet(path, request)
    for signatures, what in _NOT_READ.items():
        if start.startswith(signatures):
            raise Error(f"It is {what}.")

    from samplerbench.formats.cmdstan import is_cmdstan, read_cmdstan
    from samplerbench.formats.delimited import parse_table
    from samplerbench.formats.index_files import with_index_file
    from samplerbench.formats.table import read_table
    from samplerbench.formats.text import read_text

    text = read_text(path)
    if is_cmdstan(text):
        return read_cmdstan(text, request)
    table = parse_table(text, request.stored_dim, request.separator)
    return read_table(with_index_file(table, path), "CSV", request)

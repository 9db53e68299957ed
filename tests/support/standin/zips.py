"""Zips as actions/upload-artifact writes them."""

import io
import zipfile


class _Unseekable(io.BytesIO):
    """A writer that cannot go back leaves CRC and sizes to a descriptor after each entry."""

    def seek(self, *_):
        raise OSError("not seekable")


def upload_zip(files, *, stored=False, zip64=False):
    """`files` maps names to bytes or text. `stored` is compression-level 0."""
    stream = _Unseekable()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_STORED if stored else zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            with archive.open(name, "w", force_zip64=zip64) as entry:
                entry.write(content.encode() if isinstance(content, str) else content)
    return stream.getvalue()

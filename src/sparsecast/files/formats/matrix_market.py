"""Matrix Market, on SciPy, which stops reading a number at the first character that it does not expect."""

import io
import re
from typing import Any

import scipy.io

from ..atomic import replacing
from ..output import Output
from ..source import FileError, Source

_REMARKS = re.compile(rb"(\s*%[^\n]*\n)*")
_FORTRAN_EXPONENTS = bytes.maketrans(b"dD", b"ee")
_INNER_SIGN = re.compile(rb"[-+](?<=[\d.][-+])")  # Fortran writes 1.5e-300 as 1.5-300


def read(source: Source) -> Any:
    source.require_no_part()
    source.require_text_size(source.path.stat().st_size)
    text = source.path.read_bytes().removeprefix("\ufeff".encode())
    start = remarks.end() if (remarks := _REMARKS.match(text)) else 0
    header, body = text[:start], text[start:].translate(_FORTRAN_EXPONENTS)
    _, columns, entries, _, field, _ = scipy.io.mminfo(io.BytesIO(text))
    source.require_memory(max(entries, columns))
    strays = body.translate(None, b"0123456789+- \t\r\n" + b".eE" * (field != "integer"))
    if strays or (sign := _INNER_SIGN.search(body)):
        line = text.count(b"\n", 0, start + (body.index(strays[0]) if strays or not sign else sign.start()))
        found, example = (
            text.split(b"\n")[line][:60].decode("latin-1"),
            "15" if field == "integer" else "1.5e+03",
        )
        raise FileError(
            f"{source.path}, line {line + 1}: {found!r} is not plain {field} numbers; write them as {example}"
        )
    return scipy.io.mmread(io.BytesIO(header + body), spmatrix=False)


def write(output: Output) -> None:
    with replacing(output.path) as file:
        scipy.io.mmwrite(file, 1.0 * output.whole().reshape(output.shape[0], -1))

"""Arrays to and from disk.

`formats/` has a module for each kind of file, which leaves the parsing to that format's library. `tables/`
finds the readings among the cells of a text file or a sheet.
"""

from .reading import read, sample_rate
from .source import FileError
from .writing import write

__all__ = ["FileError", "read", "sample_rate", "write"]

"""The numbers among the cells of a text file or a sheet, as people and instruments lay them out.

Where two readings of a table are both plausible, it is refused with the way out.
"""

from .cells import Row, is_summary, number
from .table import Table

__all__ = ["Row", "Table", "is_summary", "number"]

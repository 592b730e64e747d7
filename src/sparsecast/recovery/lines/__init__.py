"""Spectral lines: tones and decaying lines at any frequency, fitted one by one."""

from .order import MOST_LINES
from .pursuit import Pursuit
from .record import Record, records
from .table import Lines

__all__ = ["MOST_LINES", "Lines", "Pursuit", "Record", "records"]

"""Solvers for the stated optimisation problem, each answer with a certificate."""

from .solution import ConvergenceError, Solution
from .solve import solve, solve_path

__all__ = ["ConvergenceError", "Solution", "solve", "solve_path"]

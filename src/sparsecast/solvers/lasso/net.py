"""The penalty of a problem that a fast path has accepted."""

from ...penalties import ElasticNet
from ..problem import Problem


def is_l1(problem: Problem) -> bool:
    return isinstance(problem.penalty, ElasticNet) and not problem.penalty.ridge


def net(problem: Problem) -> ElasticNet:
    assert isinstance(problem.penalty, ElasticNet)
    return problem.penalty

"""The penalty of a problem that a fast path has accepted."""

from ...penalties import ElasticNet
from ..problem import Problem


def net(problem: Problem) -> ElasticNet:
    assert isinstance(problem.penalty, ElasticNet)
    return problem.penalty

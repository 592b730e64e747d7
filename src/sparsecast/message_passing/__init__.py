"""Message passing with any denoiser: the theory's two stages, applied to data."""

from .dense import DenseStage
from .engine import Denoiser, Estimate, LinearStage, MessagePassing
from .readout import ReadoutStage
from .spectral import SpectralStage

__all__ = [
    "Denoiser",
    "DenseStage",
    "Estimate",
    "LinearStage",
    "MessagePassing",
    "ReadoutStage",
    "SpectralStage",
]

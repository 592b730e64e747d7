"""Message passing with any denoiser: the theory's two stages, applied to data."""

from .amp import AmpStage
from .dense import DenseStage
from .engine import Denoiser, Estimate, LinearStage, MessagePassing
from .readout import ReadoutStage
from .spectral import SpectralStage

__all__ = [
    "AmpStage",
    "Denoiser",
    "DenseStage",
    "Estimate",
    "LinearStage",
    "MessagePassing",
    "ReadoutStage",
    "SpectralStage",
]

"""Magnetic resonance imaging with several receiver coils: from Cartesian k-space to an image."""

from .reconstruction import coil_maps, recover

__all__ = ["coil_maps", "recover"]

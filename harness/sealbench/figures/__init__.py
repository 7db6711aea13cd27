"""Figures and tables for a paper, from run folders. The notebooks are written with this.

The names in `__all__` are the public interface; the submodules are not.
"""

from sealbench.figures.paper import Paper
from sealbench.figures.quantities import Quantity

__all__ = ["Paper", "Quantity"]

"""CRFs, linear models and convolutional nets, learned in one pass."""

from aitken._native import VERSION

__version__ = VERSION

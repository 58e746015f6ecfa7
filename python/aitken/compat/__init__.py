"""Drop-ins for python-crfsuite and sklearn-crfsuite.

Either change an import::

    from aitken.compat import pycrfsuite, sklearn_crfsuite

or call `install` before any code that imports the originals.
"""

from aitken.compat._install import install

__all__ = ["install"]

"""The tables of docs/paper.md, which reproduce the paper."""

from benchmarks.paper.cnn import cnn
from benchmarks.paper.crf import crf
from benchmarks.paper.logistic import logistic
from benchmarks.paper.parts import parts, swaps
from benchmarks.paper.quadratic import quadratic
from benchmarks.paper.svm import svm
from benchmarks.paper.whitened import whitened

__all__ = ["cnn", "crf", "logistic", "parts", "quadratic", "svm", "swaps", "whitened"]

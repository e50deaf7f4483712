"""A learner takes rows and folds, and returns a scorer and out-of-fold scores."""

from pujax.classify.learners.base import Learned, Learner, Scorer, Task, Training
from pujax.classify.learners.kernel import KernelLearner
from pujax.classify.learners.net import NetLearner, NetScorer
from pujax.classify.learners.trees import TreeLearner

__all__ = [
    "KernelLearner",
    "Learned",
    "Learner",
    "NetLearner",
    "NetScorer",
    "Scorer",
    "Task",
    "Training",
    "TreeLearner",
]

"""The inputs of the risk model, one a file. Fitting, scoring and the stored form all follow the list below."""

from reference.scoring.signals.base import Signal
from reference.scoring.signals.boosted_trees import BoostedTreesVote
from reference.scoring.signals.cld import Cld
from reference.scoring.signals.dcp import Dcp
from reference.scoring.signals.distance_gap import DistanceGap
from reference.scoring.signals.errors_nearby import ErrorsNearby
from reference.scoring.signals.kdn import Kdn
from reference.scoring.signals.model_confidence import ModelConfidence
from reference.scoring.signals.model_runner_up import ModelRunnerUp
from reference.scoring.signals.n2 import N2
from reference.scoring.signals.neural_network import NeuralNetworkVote
from reference.scoring.signals.random_trees import RandomTreesVote
from reference.scoring.signals.rmd import Rmd
from reference.scoring.signals.svm_margin import SvmMargin
from reference.scoring.signals.words import WordsVote

SIGNALS: list[type[Signal]] = [
    Kdn,
    N2,
    Cld,
    Dcp,
    SvmMargin,
    Rmd,
    BoostedTreesVote,
    RandomTreesVote,
    NeuralNetworkVote,
    WordsVote,
    DistanceGap,
    ErrorsNearby,
    ModelConfidence,
    ModelRunnerUp,
]
CONFIDENCE = ModelConfidence.name
TRAINING_PREFIX = "training_"  # of a signal that was fitted on the training rows

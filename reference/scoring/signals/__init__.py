"""The inputs of the risk model. Fitting, scoring and the stored form all follow the list below."""

from reference.scoring.signals.auxiliary_models import BoostedTreesVote, NeuralNetworkVote, RandomTreesVote, WordsVote
from reference.scoring.signals.base import Signal
from reference.scoring.signals.hardness import N2, Cld, Dcp, DistanceGap, ErrorsNearby, Kdn, Rmd, SvmMargin
from reference.scoring.signals.model_outputs import ModelConfidence, ModelRunnerUp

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

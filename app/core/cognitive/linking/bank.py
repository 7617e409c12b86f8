"""A model from exercise parameters that were calibrated elsewhere."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from app.core.cognitive.backbones.irt.backbone import Irt
from app.core.cognitive.backbones.irt.one_parameter import Irt1pl
from app.core.cognitive.backbones.irt.three_parameter import Irt3pl
from app.core.cognitive.backbones.logistic import Logistic
from app.core.cognitive.data.qmatrix import QMatrix
from app.core.cognitive.linking.scale import Normal, Scale
from app.core.cognitive.model import ResponseModel
from app.core.cognitive.scoring.exercise_statistics import FLAT_SLOPE, ExerciseFit
from app.core.devices import CPU
from app.core.errors import UnsuitableDataError

# Beyond these, in the prior's standard deviations, the prior is on another scale than the parameters are.
STEEPEST_SLOPE = 10.0
FURTHEST_DIFFICULTY = 6.0


def bank_model(
    exercise_ids: Sequence[str],
    slope: NDArray[np.float64],
    intercept: NDArray[np.float64],
    guessing: NDArray[np.float64],
    prior: Normal,
    q_pairs: Iterable[tuple[str, str]] = (),
) -> ResponseModel:
    """chance = guessing + (1 - guessing) x sigmoid(slope x ability + intercept), with slopes above 0."""
    # The last row stands for an unseen exercise.
    columns = (torch.as_tensor(np.append(column, np.median(column))) for column in (slope, intercept, guessing))
    curves = prior.to_standard(Logistic(*columns))
    typical, difficulty = float(curves.slope[-1]), float((curves.intercept / curves.slope).median())
    if not FLAT_SLOPE <= typical <= STEEPEST_SLOPE or abs(difficulty) > FURTHEST_DIFFICULTY:
        raise UnsuitableDataError(
            f"A prior of mean {prior.mean:g} and standard deviation {prior.sd:g} does not suit a bank whose median "
            f"slope is {np.median(slope):.3g} and median difficulty {np.median(-intercept / slope):.3g}. Give "
            "`prior_mean` and `prior_sd` on the scale of the parameters."
        )
    kind = Irt3pl if guessing.any() else Irt if np.ptp(slope) else Irt1pl
    parameters = kind.parameters_of(curves).float()
    backbone = kind(parameters, parameters.var(0), QMatrix.of(q_pairs, exercise_ids, CPU))
    unknown = torch.full((len(slope),), torch.nan)
    fit = ExerciseFit(torch.zeros(len(slope), 2, dtype=torch.int32), unknown, unknown, given=unknown.isnan())
    return ResponseModel(list(exercise_ids), backbone, backbone, 0, 0.0, fit, scale=Scale(prior, prior))

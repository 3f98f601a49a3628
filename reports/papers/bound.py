"""What a rule search would score if it chose its rule on the test bags."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from g3p.data.bags import Bags


def best_on_test(fitted: Any, bags: Bags, y: NDArray[Any]) -> float:
    """The test accuracy of the luckiest kept rule. It looks at the answers, so it estimates nothing."""
    model = fitted.model_
    positive = y == model.classes[1]
    return max(float(np.mean(kept.rule.condition.holds(bags) == positive)) for kept in model.candidates)

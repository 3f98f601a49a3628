"""Which class is positive, when nobody has said."""

import re
from collections.abc import Mapping
from typing import Any, TypeVar

Label = TypeVar("Label")

CONVENTIONAL = ("1", "true", "yes", "positive", "active", "fail")


def label_key(label: Any) -> str:
    """What all spellings of one class share: `Musk` is `musk`, and `1.00` and `+1` are `1`."""
    text = " ".join(str(label).casefold().replace("−", "-").split())
    whole = re.fullmatch(r"\+?(-?\d+)(?:[.,]0*)?", text)
    return whole[1] if whole else text


def positive_class(counts: Mapping[Label, int]) -> Label:
    """Given the bags per class: a conventional one, else `X` beside `non-X`, else the last of the rarest."""
    keys = {label_key(label): label for label in counts}
    conventional = [keys[key] for key in CONVENTIONAL if key in keys]
    negated = [keys[key] for key in keys if any(f"non{joint}{key}" in keys for joint in ("-", "_", " ", ""))]
    return (conventional or negated or [min(reversed(list(counts)), key=counts.__getitem__)])[0]

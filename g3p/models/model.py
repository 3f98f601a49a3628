"""The kinds of model, as a union, so that mypy names any `match` that forgets one."""

from g3p.models.base import Origin, ScoringModel
from g3p.models.numeric_card import NumericCardModel
from g3p.models.one_vs_rest import Member, OneVsRestModel

__all__ = ["Model", "Origin", "ScoringModel"]

Model = Member | NumericCardModel | OneVsRestModel

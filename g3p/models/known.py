"""A row condition that has been evaluated already, to stand for it in a clause."""

from g3p.data.bags import Bags
from g3p.rules.row_tests import RowTest
from g3p.rules.values import Use
from g3p.rules.windows import Mask


class Known(RowTest):
    mask: Mask

    @property
    def uses(self) -> tuple[Use, ...]:
        return ()

    def matches(self, bags: Bags) -> Mask:
        return self.mask

"""Parses the rule by which a session is split."""

import re
from dataclasses import dataclass

from pagestream_server.errors import InvalidRequestError

_RULE = re.compile(
    r"|file|blank(?::(?:duplex|simplex))?|barcode(?::[^\0]{1,100})?"
    r"|every:[1-9][0-9]{0,8}|at:[1-9][0-9]{0,8}(?: ?, ?[1-9][0-9]{0,8}){0,999}"
)


@dataclass(frozen=True)
class Rule:
    """Holds a rule's kind, and what follows its colon."""

    kind: str
    argument: str

    @classmethod
    def parse(cls, text: str) -> "Rule":
        """Parse a rule as the protocol's Split describes it. Raises InvalidRequestError."""
        if not _RULE.fullmatch(text):
            raise InvalidRequestError(
                f"{text[:40]!r} is no way to split; give blank, blank:duplex, blank:simplex, "
                "barcode, barcode:PREFIX, every:N, at:5,9 or file"
            )
        return cls(*text.partition(":")[::2])

    @property
    def numbers(self) -> list[int]:
        """The argument of `every` or `at`."""
        return list(map(int, self.argument.split(",")))

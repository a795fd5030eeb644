"""How a column writes its numbers or dates. It is learned at `fit`, and used again at `predict`."""

from typing import NamedTuple


class Notation(NamedTuple):
    """Each field is empty where the column's cells needed nothing of the kind."""

    symbol: str = ""  # The currency or unit that all its numbers carry.
    decimal: str = ""  # The decimal mark; the other of "." and "," then groups thousands.
    # "dmy", "mdy" or "ymd" for dates that do not start with a whole year; "hm" or "ms" for 45:10.
    order: str = ""
    zone: str = ""  # The time zone of dates that name none. The default is UTC.

    def described(self) -> str:
        """What `schema_` adds to a column's reason."""
        phrases = (
            f"in {self.symbol}" if self.symbol else "",
            "with decimal commas" if self.decimal == "," else "",
            f"written {'/'.join(self.order)}" if self.order else "",
            f"in the zone {self.zone}" if self.zone else "",
        )
        return "".join(f" {phrase}" for phrase in phrases if phrase)

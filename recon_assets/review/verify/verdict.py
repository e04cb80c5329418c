"""What a verification looked at, and what it found."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from recon_assets.review.wording import printable

_LISTED = 20


@dataclass
class Verdict:
    title: str
    checked: Counter[str] = field(default_factory=Counter)
    faults: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    notes: list[str] = field(default_factory=list)
    """What a reader should know, and is no fault."""

    def record(self, check: str, faults: Iterable[str], count: int = 1) -> bool:
        """Whether the check passed."""
        found = list(faults)
        self.checked[check] += count
        if found:
            self.faults[check] += found
        return not found

    def __str__(self) -> str:
        lines = [self.title]
        for check, count in self.checked.items():
            faults = self.faults.get(check, [])
            lines.append(f"  {'FAILED' if faults else 'ok':<7}{check}: {count:,} checked")
            lines += [f"           {fault}" for fault in faults[:_LISTED]]
            if len(faults) > _LISTED:
                lines.append(f"           and {len(faults) - _LISTED:,} more")
        return "\n".join(map(printable, [*lines, *(f"  note   {note}" for note in self.notes)]))

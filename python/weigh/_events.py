"""What a long call tells of its progress."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Event:
    stage: str  # such as "converting" or "scoring"
    done: int
    total: int  # zero when it is not known
    unit: str  # of those two, such as "values" or "windows"
    note: str  # words for people, when a stage starts or has news; otherwise empty

    @property
    def share(self) -> float:
        return self.done / self.total if self.total else 0.0


@dataclass
class Listeners:
    """`on_event` gets every event, and `progress` a summary of the latest."""

    progress: Callable[[str, float], object] | None = None
    on_event: Callable[[Event], object] | None = None
    stage: str = ""
    words: str = ""

    def tell(self, events: Iterable[Event]) -> None:
        latest = None
        for latest in events:
            if latest.note or latest.stage != self.stage:
                self.stage = latest.stage
                is_wait = latest.stage == "waiting"
                self.words = f"waiting: {latest.note}" if is_wait else latest.note or latest.stage
            if self.on_event:
                self.on_event(latest)
        if latest and self.progress:
            self.progress(self.words, latest.share)

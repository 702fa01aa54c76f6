"""When this replica next needs to look at timers."""

from headrace_lifecycle.ticks import Tick

NEVER = 1 << 62
# A gap this long between contacts with the database means that heartbeats may have gone unrecorded.
_DEAF = 3_000_000


class Alarm:
    def __init__(self) -> None:
        self.at = self.floor = NEVER
        """When to look, and the time that no timer is known to be due before."""
        self._listening_since = self._last_contact = 0

    def no_later_than(self, time: int | None, floor: int | None = None) -> bool:
        """Returns whether that brought it forward. `floor` is for timers that were due earlier, and must wait."""
        if time is None:
            return False
        self.floor = min(self.floor, time if floor is None else floor)
        if time >= self.at:
            return False
        self.at = time
        return True

    def note_contact(self, now: int) -> None:
        if now - self._last_contact > _DEAF:
            self._listening_since = now
        self._last_contact = now

    def note_outage(self) -> None:
        self._last_contact = 0

    def ring(self, now: int) -> Tick | None:
        """If it is due, clear it and return the command for the timers that fire."""
        if now < self.at:
            return None
        self.at = self.floor = NEVER
        # Ringing is no contact: the commit that follows may wait out the rest of an outage.
        return Tick(now if now - self._last_contact > _DEAF else self._listening_since)

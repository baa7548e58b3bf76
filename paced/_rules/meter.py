"""How time has been divided among some states, with the recent past counting most."""

MEMORY = 20_000_000_000


class Meter:
    __slots__ = ("_fade_at", "_since", "_spent", "_state")

    def __init__(self, *states: str) -> None:
        self._spent = dict.fromkeys(states, 0)
        self._state = states[0]
        self._since = self._fade_at = 0

    def switch(self, state: str, now: int) -> None:
        if self._since:
            self._spent[self._state] += now - self._since
        self._state, self._since = state, now
        if now > self._fade_at:
            self._spent = {state: spent // 2 for state, spent in self._spent.items()}
            self._fade_at = now + MEMORY // 2

    def shares(self, now: int) -> dict[str, float]:
        spent = dict(self._spent)
        if self._since:
            spent[self._state] += max(now - self._since, 0)
        total = sum(spent.values()) or 1
        return {state: time / total for state, time in spent.items()}

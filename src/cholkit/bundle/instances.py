"""`settings_of`, from which a template learns the kernels that it must instantiate."""

import itertools
import math
from collections.abc import Collection
from dataclasses import dataclass

from cholkit.formats.candidates import Candidates
from cholkit.formats.reading import suggest
from cholkit.formats.routes import Engines
from cholkit.routing import Choice, Setting

MAX_INSTANCES = 1000


@dataclass(frozen=True)
class Instances:
    routed: Collection[Choice]
    engines: Engines | None
    candidates: Candidates | None  # Only in a build for tuning.

    def settings_of(self, engine: str, *names: str) -> list[dict[str, Setting]]:
        """Each combination of those settings that the file may ask of the engine, once."""
        self._check_names(engine, names)
        own = [dict(choice.settings) for choice in self.routed if choice.engine == engine]
        rows = [tuple(settings[name] for name in names) for settings in own]
        if self.candidates and (own or engine in self.candidates.engines):
            # The search mixes a route's values with the candidates', which alone set the order:
            # a new table must not change this build, or the saved trials would no longer hold.
            routed = [pair for choice in self.routed for pair in choice.settings]
            values = [
                dict.fromkeys(
                    [*self.candidates.values.get(name, ()), *(v for k, v in routed if k == name)]
                )
                for name in names
            ]
            if (count := math.prod(map(len, values))) > MAX_INSTANCES:
                cause = f"the candidates make {count:,} combinations of {', '.join(names)}"
                raise ValueError(f"{cause}, and the limit is {MAX_INSTANCES:,}")
            rows = list(itertools.product(*values))
        return [dict(zip(names, row, strict=True)) for row in dict.fromkeys(rows)]

    def _check_names(self, engine: str, names: Collection[str]) -> None:
        if self.engines is None:
            raise ValueError("`settings_of` needs [routes.engines] in submission.toml")
        if engine not in self.engines:
            raise ValueError(f"there is no engine {engine}; {suggest(engine, self.engines)}")
        known = self.engines[engine].settings
        for name in names:
            if name not in known:
                raise ValueError(f"{engine} has no setting {name}; {suggest(name, known)}")

"""The JSON Lines file of a run's steps, as the command writes it."""

import json
import os

from burnish._results import Step


def _bytes_up_to(path: str, last_step: int) -> int:
    """The length of the whole lines, from the first on, that are about steps up to this one."""
    length = 0
    with open(path, "rb") as lines:
        for line in lines:
            if not (line.startswith(b'{"step"') and line.endswith(b"}\n")) or json.loads(line)["step"] > last_step:
                break
            length += len(line)
    return length


class StepLog:
    def __init__(self, path: str, steps_done: int) -> None:
        """A run that is resumed keeps the lines of the steps that it has done."""
        continues = steps_done > 0 and os.path.isfile(path)
        if continues:
            os.truncate(path, _bytes_up_to(path, steps_done))
        self._file = open(path, "a" if continues else "w", encoding="utf-8")  # noqa: SIM115

    def add(self, step: Step) -> None:
        print(json.dumps(vars(step)), file=self._file, flush=True)

    def close(self) -> None:
        self._file.close()

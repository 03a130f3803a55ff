"""Talks to driver/data_driver.cpp."""

import json
from pathlib import Path

import numpy as np
import pytest


class Rejected(Exception):
    """With the message of an InputError."""


class Driver:
    def __init__(self, process):
        self.process = process

    def __call__(self, command, **request):
        self.process.stdin.write(json.dumps({"command": command, **request}).encode() + b"\n")
        self.process.stdin.flush()
        answer = json.loads(self.process.stdout.readline())
        if "rejected" in answer:
            raise Rejected(answer["rejected"])
        if "dtype" in answer:
            answer["array"] = np.fromfile("out.bin", answer["dtype"]).reshape(answer["shape"])
        return answer

    def array(self, command, path, **request):
        return self(command, path=path, **request)["array"]

    def rejects(self, phrases, command, **request):
        with pytest.raises(Rejected) as caught:
            self(command, **request)
        for phrase in phrases:
            assert phrase in str(caught.value)


def write_json(path, value):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(json.dumps(value))

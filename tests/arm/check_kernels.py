"""The kernels against the reference evaluator, on each emulated processor."""

import re

import pytest
from emulator import ARM_BUILD, PROCESSORS, emulate


@pytest.mark.parametrize("processor", PROCESSORS)
@pytest.mark.parametrize("program", ["backend_tests", "core_tests"])
def test_the_kernels(program, processor):
    output = emulate(processor, ARM_BUILD / "bin" / program)
    assert int(re.search(r"\[  PASSED  \] (\d+) tests", output)[1]) > 0
    skipped = re.findall(r"^\[  SKIPPED \] (\S+\.\S+)", output, re.MULTILINE)
    absent = ["IntegerKernels.UseWinograd"] + ([] if processor == "max" else [r"Bf16.*/Neon"])
    assert [name for name in skipped if not re.match("|".join(absent), name)] == []

"""The real NVRTC, which needs no GPU, on all that the simulator has compiled. conftest.py runs this last."""

import pytest
from gpu_compilers import START, complaints_about, nvrtc


def test_a_kernel_that_only_the_host_would_take_is_refused(simulated_gpu):
    assert "__builtin_cpu_init" in nvrtc(80).complaint(START + " void kernel() { __builtin_cpu_init(); }")


@pytest.mark.assay(last=True)
def test_every_kernel_so_far_compiles_for_sm_80_and_sm_90(simulated_gpu, gpu_folder, record_property):
    sources = "".join(path.read_text() for path in gpu_folder.parent.glob("gpu*/sources"))
    if not sources:
        pytest.skip("none of the tests that were chosen ran on the simulator")
    count, complaints = complaints_about(sources, [nvrtc(80), nvrtc(90)])
    record_property("kernels", count)
    assert count > 0 and not complaints

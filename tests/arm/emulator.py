"""Runs the cross-built programs under qemu, with glibc 2.28. Only `make test-arm` runs the modules of this folder."""

import os
import subprocess

from toolchain import ROOT

ARM_BUILD = ROOT / "build" / "aarch64"
COMPILER = ROOT / ".env" / "aarch64-cross"
OBJDUMP, READELF = (COMPILER / "bin" / f"aarch64-conda-linux-gnu-{name}" for name in ("objdump", "readelf"))
INSTRUCTION_SETS = {"cortex-a72": "neon", "cortex-a76": "neon_dotprod", "max": "neon_dotprod_i8mm_bf16"}
PROCESSORS = list(INSTRUCTION_SETS)


def settings_for(processor):
    # qemu's own pointer authentication is as strict as Arm's cipher, and many times quicker.
    model = "max,pauth-impdef=on" if processor == "max" else processor
    return {"QEMU_CPU": model, "QEMU_LD_PREFIX": str((COMPILER / "aarch64-conda-linux-gnu" / "sysroot").resolve())}


def emulate(processor, program, *words, status=0, **settings):
    """Gives all that the program wrote."""
    result = subprocess.run(
        ["qemu-aarch64", program, *words],
        env=os.environ | settings_for(processor) | settings,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=3600,
    )
    assert result.returncode == status, result.stdout[-8000:]
    return result.stdout

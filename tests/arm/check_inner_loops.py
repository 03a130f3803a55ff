"""What llvm-mca estimates for the products' inner loops. Its model has no caches, and predicts every branch."""

import re
import subprocess

import pytest
from emulator import ARM_BUILD, OBJDUMP
from toolchain import ROOT, output_of

MCA = ROOT / ".env" / "llvm-mca" / "bin" / "llvm-mca"
OBJECTS = ARM_BUILD / "src" / "CMakeFiles" / "burnish_backend.dir" / "backend" / "cpu" / "simd"
ITERATIONS = 200

# A source file, a function in it, its multiplication, how many of those a step of its tile has, and a processor.
LOOPS = [
    ("gemm.cpp", "run_strip<6, 4>", "fmla", 24, "neoverse-n1"),
    *(
        ("neon_integer_units.cpp", f"{sums}, 4> >(burnish::cpu::simd::{strip}", multiplication, 16, "neoverse-n1")
        for sums, multiplication in (("DotSums, 4", "sdot"), ("WideningSums, 2", "smull"))
        for strip in ("IntegerStrip", "ScaledStrip")
    ),
    ("neon_integer_units.cpp", "MatrixTile<6, 4>", "usmmla", 24, "neoverse-v1"),
    ("bf16_gemm.cpp", "NeonBf16Unit::multiply", "bfdot", 64, "neoverse-v1"),
]


def instructions_of(file, function):
    """By address."""
    listing = output_of(OBJDUMP, "--disassemble", "--demangle", "--no-show-raw-insn", OBJECTS / f"{file}.o")
    (body,) = [part for part in listing.split("\n\n") if function in part.partition("\n")[0]]
    return {int(at, 16): text for at, text in re.findall(r"^ *([0-9a-f]+):\t([^</\n]*)", body, re.MULTILINE)}


def innermost_loops(instructions):
    """Each is a list of instructions, whose branches go to the label `top`."""
    target = re.compile(r"^((?:b|b\.\w+|[ct]bn?z)\t(?:.*, )?)([0-9a-f]+) *$")
    branches = {at: int(found[2], 16) for at, text in instructions.items() if (found := target.match(text))}
    spans = [range(to, at + 4, 4) for at, to in branches.items() if to <= at and not instructions[at].startswith("b\t")]
    inner = [span for span in spans if not any(other != span and set(other) <= set(span) for other in spans)]
    return [[target.sub(r"\1top", instructions[at]) for at in span] for span in inner]


def estimate(instructions, processor, figure):
    command = [MCA, "-mtriple=aarch64", f"-mcpu={processor}", f"-iterations={ITERATIONS}"]
    result = subprocess.run(command, input="top:\n" + "\n".join(instructions), capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return float(re.search(rf"{figure}: +([\d.]+)", result.stdout)[1])


@pytest.mark.parametrize(("file", "function", "multiplication", "fewest", "processor"), LOOPS)
def test_no_spills_and_85_percent_of_the_multipliers_rate(file, function, multiplication, fewest, processor):
    rates = []
    for loop in innermost_loops(instructions_of(file, function)):
        products = [text for text in loop if text.startswith(multiplication)]
        if len(products) < fewest:
            continue
        assert [text for text in loop if re.search(r"\[(sp|x29)\b|^st", text)] == []
        takes_single_elements = any(text.startswith("ldr\ts") for text in loop)
        cycles = estimate(loop, processor, "Total Cycles") / ITERATIONS
        rate = estimate(products, processor, "Block RThroughput") / cycles
        role = "the remainder" if takes_single_elements else "a main loop"
        print(f"{role}, {len(products)} {multiplication} in {len(loop)} instructions, {processor}: {rate:.1%}")
        if not takes_single_elements:
            rates.append(rate)
    assert rates
    assert min(rates) >= 0.85

"""The archive for Arm: what it holds, what it needs, and the libraries that were built for it."""

import re
from pathlib import Path

import numpy as np
import pyarrow.parquet
import pytest
import soundfile
from cli_support import burnish, save_model
from emulator import COMPILER, INSTRUCTION_SETS, PROCESSORS, READELF, emulate
from PIL import Image
from toolchain import ROOT, output_of

OLDEST = PROCESSORS[0]
GLIBC = re.compile(r"(ld-linux-aarch64|lib(c|m|dl|rt|pthread|resolv))\.so")


@pytest.fixture(scope="module")
def binaries(prefix):
    return [*prefix.glob("bin/*"), *prefix.glob("lib/*.so*"), *prefix.glob("lib/burnish/*")]


@pytest.mark.parametrize("processor", PROCESSORS)
def test_the_version_names_the_extensions_in_use(program, processor):
    assert emulate(processor, program, "--version").endswith(f"cpu\ninstruction set: {INSTRUCTION_SETS[processor]}\n")


def test_the_instruction_set_can_be_lowered_and_not_raised(program):
    for name in ("neon", "neon_dotprod", "neon_dotprod_i8mm"):
        assert emulate("max", program, "--version", BURNISH_MAX_CPU_ISA=name).endswith(f": {name}\n")
    assert emulate(OLDEST, program, "--version", BURNISH_MAX_CPU_ISA="neon_dotprod").endswith(": neon\n")
    assert "use one of neon, " in emulate("max", program, "--version", BURNISH_MAX_CPU_ISA="avx2", status=2)


def test_it_needs_only_glibc_2_28(prefix, binaries):
    needed = set(re.findall(r"Shared library: \[(.*)\]", output_of(READELF, "--dynamic", *binaries)))
    needed -= {"libarrow.so.2300", "libparquet.so.2300"}
    assert [name for name in needed - {path.name for path in binaries} if not GLIBC.match(name)] == []
    assert max(map(int, re.findall(r"Name: GLIBC_2\.(\d+)", output_of(READELF, "--version-info", *binaries)))) <= 28
    assert [path for path in binaries if bytes((ROOT / ".env").resolve()) in path.read_bytes()] == []


def test_every_segment_can_be_mapped_in_pages_of_64_kb(binaries):
    for path in binaries:
        table = output_of(READELF, "--segments", "--wide", path)
        segments = [[int(word, 16) for word in re.findall(r"0x\w+", row)] for row in re.findall("LOAD .*", table)]
        assert segments
        last_page = -1
        for offset, address, _, _, size, alignment in segments:
            assert (alignment % 0x10000, (address - offset) % 0x10000) == (0, 0), path
            assert address >> 16 > last_page, path
            last_page = (address + size - 1) >> 16


def test_the_bundled_licences_come_along(prefix):
    licenses = prefix / "share" / "licenses" / "burnish"
    listed = re.findall(r"^(\S+) \d\S*: ", (licenses / "BUNDLED").read_text(), re.MULTILINE)
    assert {"libprotobuf", "onnx", "libzip", "libsndfile", "cli11"} <= set(listed)
    assert [name for name in listed if not (licenses / name).is_dir()] == ["libsqlite", "utfcpp"]


def test_assay_keeps_a_history(prefix, tmp_path):
    Path("results.xml").write_text('<testsuite name="größe"><testcase classname="A" name="b"/></testsuite>')
    emulate(OLDEST, prefix / "bin" / "assay", "import", "results.xml", "--json", "report.json", HOME=str(tmp_path))
    assert '"passed"' in Path("report.json").read_text()


def test_a_c_program_links_it(prefix):
    Path("version.c").write_text(
        "#include <burnish/c_api.h>\n#include <stdio.h>\nint main(void) { puts(burnish_version()); }\n"
    )
    flags = [f"-I{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-lburnish", "-static-libgcc"]
    output_of(COMPILER / "bin" / "aarch64-conda-linux-gnu-gcc", "version.c", "-o", "version", *flags)
    assert emulate(OLDEST, "./version").strip() in prefix.name


def test_an_absent_module_or_library_is_named(program):
    save_model("m.onnx", "(float[N,2] x) => (float[N,2] y) { y = Relu(x) }")
    Path("rows.parquet").write_bytes(b"PAR1" + bytes(64) + b"PAR1")
    assert "Arrow" in emulate(OLDEST, program, *"run m.onnx --data rows.parquet --out y.npz".split(), status=2)
    assert "CUDA" in emulate(OLDEST, program, *"check m.onnx --device cuda".split(), status=2)


def test_parquet_is_read_with_the_users_arrow(program):
    save_model("m.onnx", "(float[N,2] x) => (float[N,2] y) { y = Identity(x) }")
    pyarrow.parquet.write_table(pyarrow.table({"x": [[1.5, -2], [3, 4]]}), "rows.parquet")
    line = "run m.onnx --data rows.parquet --out y.npz"
    emulate(OLDEST, program, *line.split(), QEMU_SET_ENV=f"LD_LIBRARY_PATH={ROOT / '.env' / 'aarch64' / 'lib'}")
    assert np.load("y.npz")["y"].tolist() == [[1.5, -2], [3, 4]]


def assert_read_alike(program, shape, options, tolerance):
    save_model("m.onnx", f"(float[{shape}] x) => (float[{shape}] y) {{ y = Identity(x) }}")
    burnish(f"run m.onnx --out here.npz {options}")
    emulate(OLDEST, program, *f"run m.onnx --out there.npz {options}".split())
    np.testing.assert_allclose(np.load("there.npz")["y"], np.load("here.npz")["y"], atol=tolerance)


@pytest.mark.parametrize("name", ["PCM_16.wav", "PCM_16.flac", "VORBIS.ogg", "OPUS.ogg", "MPEG_LAYER_III.mp3"])
def test_sound_is_read_and_resampled_as_on_x86(program, name):
    soundfile.write(name, 0.4 * np.sin(np.arange(6000) / 9), 24000, Path(name).stem)
    assert_read_alike(program, "N,T", f"--data {name} --sample-rate 16000", 1e-4)


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp", "a.tiff"])
def test_pictures_are_turned_and_resized_as_on_x86(program, name):
    turned = Image.Exif()
    turned[0x0112] = 6
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (37, 50, 3), np.uint8)).save(name, exif=turned)
    assert_read_alike(program, "N,3,20,24", f"--data {name}", 0)

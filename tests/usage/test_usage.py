"""What both programs say to someone who is new to them. tests/docs runs the examples in their help."""

import random
import re
from pathlib import Path

import numpy as np
import pytest
from cli_support import save_model, weights_of
from programs import PROGRAMS, all_commands, commands_in, example_of, help_of, on_a_terminal, options_of, run
from toolchain import BASELINE, BUILD, ON_ARM, USUAL_ISA, cached

TRAIN = "burnish train model.onnx --data data.npz --out tuned.onnx"


@pytest.fixture(autouse=True)
def model_and_data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("NO_COLOR", raising=False)
    weights = {name: np.eye(2, dtype=np.float32) for name in ("w1", "w2")}
    save_model("model.onnx", "(float[N,2] x) => (float[N,2] z) { h = MatMul(x, w1) z = MatMul(h, w2) }", weights)
    np.savez("data.npz", x=np.eye(2), y=[1, 0])


@pytest.mark.parametrize("program", PROGRAMS)
def test_each_command_has_help_with_its_own_example(program):
    assert {"run", "completion"} <= set(commands_in(program))
    for command in all_commands(program):
        assert example_of(command).startswith(command + " ")
        assert f"Usage:   {command} " in help_of(command)
        assert max(map(len, help_of(command).splitlines())) <= 100


def test_the_version_names_the_back_ends_and_the_instruction_set():
    version = cached("CMAKE_PROJECT_VERSION")
    modules = [name for name in ("cuda", "mpi") if (BUILD / "lib" / f"libburnish_{name}.so").exists()]
    expected = f"burnish {version}\nback ends: {', '.join(['cpu', *modules])}\ninstruction set: {BASELINE}\n"
    assert run("burnish --version", BURNISH_MAX_CPU_ISA=BASELINE).stdout == expected
    has_it = ("asimddp" if ON_ARM else "avx2") in Path("/proc/cpuinfo").read_text().split()
    lowered = run("burnish --version", BURNISH_MAX_CPU_ISA=USUAL_ISA).stdout
    assert lowered.endswith(f": {USUAL_ISA if has_it else BASELINE}\n")
    assert run("assay --version").stdout == f"assay {version}\n"


@pytest.mark.parametrize(
    "line, phrase",
    [
        ("burnish", "give a command: train, eval, predict"),
        ("burnish checkpoint", "give a command: list or export"),
        ("burnish trian model.onnx --data data.npz", "no command 'trian'; did you mean train?"),
        ("burnish trian --help", "did you mean train?"),
        ("burnish evaluate", "did you mean eval?"),
        ("burnish checkpoint lst x", "did you mean list?"),
        ("burnish quantise", "did you mean quantize?"),
        ("burnish distil", "no command 'distil'; see `burnish --help`"),
        ("burnish --threads 2 train", "options go after its name"),
        ("burnish -v", "did you mean --version?"),
        ("burnish train model.onnx --dataset data.npz --out tuned.onnx", "did you mean --data?"),
        ("burnish train model.onnx --data data.npz -o tuned.onnx", "did you mean --out?"),
        ("burnish eval --model model.onnx --data data.npz", "give MODEL by itself"),
        ("burnish eval model.onnx data.npz", "the form is `burnish eval MODEL --data PATH [OPTIONS]`"),
        (f"{TRAIN} --learning-rate 1", "did you mean --lr?"),
        (f"{TRAIN} --batch_size=3", "no option --batch_size; did you mean --batch-size?"),
        (f"{TRAIN} --num-epochs 3", "did you mean --epochs?"),
        (f"{TRAIN} --gpu", "no option --gpu; see `burnish train --help`"),
        (f"{TRAIN} --optimizer Adam", "did you mean adam?"),
        (f"{TRAIN} --loss cross_entropy", "did you mean cross-entropy?"),
        (f"{TRAIN} --augment flip,corp", "cannot be 'corp'; did you mean crop?"),
        (f"{TRAIN} --schedule step", "cannot be 'step'; it takes constant, linear or cosine"),
        (f"{TRAIN} --lr", "--lr needs a value"),
        (f"{TRAIN} --log --no-shuffle", "--log needs a value, before --no-shuffle"),
        (f"{TRAIN} --lr 1 --lr 2", "--lr is given more than once"),
        (f"{TRAIN} --steps 1e3", "it takes a whole number"),
        (f"{TRAIN} --seed 99999999999999999999", "fewer digits"),
        (f"{TRAIN} --init-from ''", "--init-from cannot be ''"),
        (f"{TRAIN} --log -", "standard output"),
        (f"{TRAIN} --lora 1 --save-adapter a.onnx", "name a .safetensors file"),
        ("burnish run model.onnx --data data.npz --out z.npy", "name a .npz or .csv file"),
        ("burnish bench model.onnx --loss mse", "--loss requires --train"),
        ("burnish completion zhs", "did you mean zsh?"),
        ("assay", "give a command: run, import"),
        ("assay rnu x", "did you mean run?"),
        ("assay run x --job 2", "did you mean --jobs?"),
        ("assay run x -j two", "--jobs cannot be 'two'"),
        ("assay run x --timeout 5s", "a number of seconds"),
        ("assay run x --json --html page.html", "--json needs a value"),
    ],
)
def test_a_mistake_gets_one_line_that_mends_it(line, phrase):
    result = run(line)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert phrase in result.stderr
    assert {path.name for path in Path().iterdir()} == {"model.onnx", "data.npz"}


@pytest.mark.parametrize("command", ["burnish train", "assay run"])
def test_any_option_is_found_again_after_two_of_its_letters_are_swapped(command):
    draw = random.Random(0)
    for option in sorted(options_of(command) - {"--lr", "--ema"}):
        at = draw.choice([i for i in range(2, len(option) - 1) if option[i] != option[i + 1]])
        slip = option[:at] + option[at + 1] + option[at] + option[at + 2 :]
        assert run(f"{command} x {slip}").stderr.endswith(f"did you mean {option}?\n")


def test_values_are_taken_as_they_are_written():
    assert run(f"{TRAIN} --freeze [w][1] --steps 010").stdout.startswith("wrote tuned.onnx after 10 steps")
    changed = {name for name, weight in weights_of("tuned.onnx").items() if (weight != np.eye(2)).any()}
    assert changed == {"w2"}


@pytest.mark.parametrize(
    "line, coloured",
    [("burnish trian", "error:"), ("assay import ci.log", "0 failed")],
)
def test_colour_is_for_terminals_and_no_color_turns_it_off(line, coloured):
    Path("ci.log").write_text("[ RUN      ] A.B\n[       OK ] A.B (1 ms)\n")
    assert re.search(f"\x1b\\[1;3\\dm[^\x1b]*{coloured}", on_a_terminal(line.split(), TERM="xterm", NO_COLOR=""))
    piped = run(line, TERM="xterm")
    for written in (
        on_a_terminal(line.split(), TERM="xterm", NO_COLOR="1"),
        on_a_terminal(line.split(), TERM="dumb"),
        piped.stdout + piped.stderr,
    ):
        assert coloured in written and "\x1b" not in written


def test_the_progress_bar_needs_no_escape_codes():
    written = on_a_terminal(TRAIN.split(), TERM="xterm")
    assert "\r[###" in written and "\x1b" not in written

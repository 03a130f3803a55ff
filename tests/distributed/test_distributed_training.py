"""Several replicas against one, as threads and under a real mpirun."""

import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import burnish as package
import numpy as np
import pytest
from cli_support import PROGRAM, ROOT, burnish, logged_losses, rejects, save_model, weights_of
from runs import TRAIN, make_weights, save_data, save_net
from toolchain import preloading

LIBRARIES = PROGRAM.parents[1] / "lib"
MPIRUN = shutil.which("mpirun", path=f"{ROOT / '.env/build/bin'}:{os.environ['PATH']}")
BY_MESSAGES = {"BURNISH_MPI_SHARED_MEMORY": "0"}

# Batches of 8 fall unevenly on three ranks, and the last of each epoch has one row, so some ranks have none.
RUN = f"{TRAIN} --batch-size 8 --steps 16 --lr 0.01 --clip 1 --validate held.npz"
OUTPUTS = "--log log.jsonl --out out.onnx"


@pytest.fixture(autouse=True)
def net(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_net()
    save_data(rows=49)
    save_data("held.npz", rows=11, seed=2)


@pytest.fixture
def simulated_gpus(monkeypatch):
    if not (LIBRARIES / "libsimulated_gpu.so").exists():
        pytest.skip("the CUDA back end and its simulated GPUs were not built")
    monkeypatch.setenv("BURNISH_CUDA_DRIVER", str(LIBRARIES / "libsimulated_gpu.so"))


def start_job(*words, settings=None):
    if MPIRUN is None or not (LIBRARIES / "libburnish_mpi.so").exists():
        pytest.skip("MPI is not installed")
    local = "--allow-run-as-root --oversubscribe --bind-to none --mca pml ob1 --mca btl self,sm".split()
    command = [MPIRUN, *local, *map(str, words)]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.Popen(command, text=True, env=os.environ | (settings or {}), **pipes)


def finish(job, status=0):
    try:
        printed = job.communicate(timeout=120)[0]
    finally:
        job.terminate()
    assert job.returncode == status if status is not None else job.returncode != 0, printed
    return printed


def ranks(count, line):
    return ["-n", count, PROGRAM, *line.split(), "--strategy", "mpi"]


def mpirun(count, line, status=0, settings=None):
    return finish(start_job(*ranks(count, line), settings=settings), status)


def mirrored(count):
    return "--strategy mirrored --devices " + ",".join(f"cpu:{i}" for i in range(count))


def validation_lines(printed):
    return [line for line in printed.splitlines() if line.startswith("validation")]


def assert_follows_one_process(line, printed=None):
    alone = burnish(f"{line} --log alone.jsonl --out alone.onnx").stdout
    np.testing.assert_allclose(logged_losses(), logged_losses("alone.jsonl"), rtol=0, atol=1e-5)
    for name, array in weights_of("alone.onnx").items():
        np.testing.assert_allclose(weights_of("out.onnx")[name], array, rtol=0, atol=1e-4)
    assert printed is None or validation_lines(printed) == validation_lines(alone)


@pytest.mark.parametrize("count", [2, 3])
def test_ranks_follow_one_process_and_every_transport_gives_the_same_bytes(count):
    printed = mpirun(count, f"{RUN} --threads 1 {OUTPUTS}")
    assert printed.count("wrote out.onnx") == printed.count(f"{count} replicas") == 1
    assert_follows_one_process(RUN, printed)
    mpirun(count, f"{RUN} --threads 1 --out messages.onnx", settings=BY_MESSAGES)
    burnish(f"{RUN} --threads 1 {mirrored(count)} --out threads.onnx")
    assert Path("out.onnx").read_bytes() == Path("messages.onnx").read_bytes() == Path("threads.onnx").read_bytes()


def test_a_rank_that_never_has_a_row():
    line = f"{TRAIN} --batch-size 2 --steps 8 --validate 0.02"
    assert_follows_one_process(line, mpirun(3, f"{line} {OUTPUTS}"))


def test_gradients_of_many_buckets_travel_as_messages():
    rng = np.random.default_rng(0)
    shapes = {"a": (32, 1200), "b": (1200, 1000), "c": (1000, 300), "d": (300, 3)}
    weights = {
        name: (rng.standard_normal(shape) / shape[0] ** 0.5).astype(np.float32) for name, shape in shapes.items()
    }
    graph = """(float[N,2,4,4] x) => (float[N,3] y) {
        f = Flatten(x) g = MatMul(f, a) h = Tanh(g) i = MatMul(h, b) j = Tanh(i) k = MatMul(j, c) y = MatMul(k, d) }"""
    save_model("net.onnx", graph, weights)
    line = f"{TRAIN} --batch-size 16 --steps 5 --optimizer sgd --lr 0.01"
    mpirun(3, f"{line} {OUTPUTS}", settings=BY_MESSAGES)
    assert_follows_one_process(line)


@pytest.mark.parametrize(
    ("count", "options"),
    [
        (2, "--batch-size 5 --accumulate 3"),
        (5, "--batch-size 3 --optimizer sgd --momentum 0.9"),
        (2, "--batch-size 80 --threads 4"),  # each replica has two lanes
        (3, "--batch-size 16 --lora 2"),
        (2, "--batch-size 16 --class-weights 1,5,0"),
    ],
)
def test_mirrored_replicas_follow_one(count, options):
    save_data(rows=161)
    line = f"{TRAIN} --steps 12 --lr 0.01 --validate held.npz {options}"
    assert_follows_one_process(line, burnish(f"{line} {mirrored(count)} {OUTPUTS}").stdout)


def test_a_batch_that_the_file_fixes_is_shared_out_whole():
    graph = """(float[4,2,4,4] x) => (float[4,3] y) {
        f = Flatten(x) m = ReduceMean(f, zero) c = Sub(f, m) r = Reshape(c, shape) y = MatMul(r, w) }"""
    weight = np.random.default_rng(0).standard_normal((32, 3)).astype(np.float32)
    save_model("net.onnx", graph, {"w": weight, "zero": np.array([0]), "shape": np.array([4, 32])})
    save_data(rows=40)
    line = f"{TRAIN} --batch-size 12 --steps 6"
    burnish(f"{line} {mirrored(2)} {OUTPUTS}")
    assert_follows_one_process(line)


@pytest.mark.parametrize("devices", ["cuda:0", "cpu:0,cuda:0", "cuda:0,cuda:1"])
def test_simulated_gpus_follow_the_cpu_and_resume(devices, simulated_gpus):
    save_model(
        "net.onnx",
        "(float[N,2,4,4] x) => (float[N,3] y) { f = Flatten(x) y = MatMul(f, w) }",
        {"w": make_weights()["w1"].reshape(-1, 3)[:32]},
    )
    save_data(rows=17)
    line = f"{TRAIN} --batch-size 8 --lr 0.01"
    for steps in (2, 7):
        burnish(f"{line} --steps {steps} --devices {devices} --checkpoint-dir run --resume {OUTPUTS}")
    assert_follows_one_process(f"{line} --steps 7")
    if devices == "cuda:0,cuda:1":
        mpirun(2, f"{line} --steps 7 --devices {devices} {OUTPUTS}")
        assert_follows_one_process(f"{line} --steps 7")


def test_a_checkpoint_resumes_on_another_number_of_replicas():
    line = RUN.replace("--steps 16", "") + " --early-stopping 5"
    saving = f"--checkpoint-dir run --resume {OUTPUTS}"
    mpirun(2, f"{line} --steps 4 {saving}")
    mpirun(3, f"{line} --steps 9 {saving}")
    burnish(f"{line} --steps 12 {saving} {mirrored(2)}")
    burnish(f"{line} --steps 16 {saving}")
    assert_follows_one_process(f"{line} --steps 16")


def test_rank_0_alone_reads_checkpoints_and_writes():
    Path("elsewhere").mkdir()
    for name in ("net.onnx", "data.npz", "held.npz"):
        shutil.copy(name, "elsewhere")
    np.savez("start.npz", **make_weights(9))
    line = f"{RUN} --init-from start.npz"
    both = f"{line} --checkpoint-dir run {OUTPUTS}"
    assert (
        finish(start_job(*ranks(1, both), ":", "--wdir", Path("elsewhere").resolve(), *ranks(1, both))).count(
            "warm start"
        )
        == 1
    )
    assert len(os.listdir("elsewhere")) == 3
    assert_follows_one_process(line)


def test_the_warm_start_tests_pass_on_three_ranks():
    tests = [PROGRAM.with_name("checkpoint_tests"), "--gtest_filter=*/Mpi:*/MpiInReplicaMode"]
    assert finish(start_job("-n", 3, *tests)).count("[  PASSED  ]") == 3


def test_the_warm_start_tests_pass_on_simulated_gpus(simulated_gpus):
    tests = PROGRAM.with_name("checkpoint_tests")
    printed = subprocess.run(
        [tests, "--gtest_filter=*Mirrored*Gpu*"], capture_output=True, text=True, check=True
    ).stdout
    printed += finish(start_job("-n", 2, tests, "--gtest_filter=*MpiWithGpus*"))
    assert "[       OK ]" in printed and "needs a GPU" not in printed


@pytest.mark.parametrize("fault", ["--loss nonsense", "--freeze nonsense"])
def test_a_fault_that_all_ranks_have_is_reported_once(fault):
    assert mpirun(3, f"{RUN} {OUTPUTS} {fault}", status=2).count("burnish: error: ") == 1


@pytest.mark.parametrize(
    ("change", "phrase"), [(("data.npz", "absent.npz"), "rank 1: absent.npz"), (("0.01", "0.02"), "the learning rate")]
)
def test_ranks_that_are_given_different_things_end_the_job(change, phrase):
    line = f"{RUN} {OUTPUTS}"
    assert phrase in finish(start_job(*ranks(1, line), ":", *ranks(1, line.replace(*change))), status=2)


def start_endless_job(settings=None):
    """Gives the job once it is training, and the process id of rank 1."""
    line = f"{TRAIN} --steps 100000000 --checkpoint-dir run --checkpoint-every 100000000 {OUTPUTS}"
    wrapped = ["-n", 1, "sh", "-c", 'echo $$ > pid; exec "$@"', "sh", *ranks(1, line)[2:]]
    job = start_job(*ranks(1, line), ":", *wrapped, ":", *ranks(1, line), settings=settings)
    while not (os.path.exists("log.jsonl") and os.path.getsize("log.jsonl")):
        assert job.poll() is None, job.stdout.read()
        time.sleep(0.05)
    return job, int(Path("pid").read_text())


@pytest.mark.parametrize("settings", [{}, BY_MESSAGES])
def test_a_rank_that_is_killed_ends_the_job(settings):
    job, rank_1 = start_endless_job(settings)
    os.kill(rank_1, signal.SIGKILL)
    assert "rank 1" in finish(job, status=None)
    assert not os.path.exists("out.onnx")


def test_a_rank_that_falls_silent_ends_the_job():
    job, rank_1 = start_endless_job({"BURNISH_MPI_PATIENCE": "3"})
    os.kill(rank_1, signal.SIGSTOP)  # the launcher sees nothing, as when a machine drops off the network
    assert "rank 1 has been silent for 3 seconds" in finish(job, status=None)


def test_sigterm_to_any_rank_saves_the_whole_job():
    job, rank_1 = start_endless_job()
    os.kill(rank_1, signal.SIGTERM)
    finish(job, status=128 + signal.SIGTERM)
    assert os.listdir("run") == [f"step-{len(logged_losses()):08}.safetensors"]


def test_the_program_needs_no_mpi_until_it_is_asked_for():
    for file in (PROGRAM, LIBRARIES / "libburnish.so"):
        assert "libmpi" not in subprocess.run(["ldd", file], capture_output=True, text=True, check=True).stdout
    Path("bare").mkdir()
    shutil.copy(LIBRARIES / "libburnish.so.0", "bare")
    bare = os.environ | preloading(Path("bare/libburnish.so.0").resolve())
    burnish(f"{RUN} {OUTPUTS}", env=bare)
    assert "no MPI module" in burnish(f"{RUN} {OUTPUTS} --strategy mpi", status=2, env=bare).stderr


def test_bad_strategies():
    rejects(f"{RUN} {OUTPUTS} --strategy mirrored --devices cpu,cpu:0", "named twice")
    rejects(f"{RUN} {OUTPUTS} --strategy one-device --devices cpu:0,cpu:1", "choose mirrored")
    rejects(f"{RUN} {OUTPUTS} --devices cpu:0,cpu:x", "'cpu:x' is not a device")


def test_python_mirrors_and_an_exception_in_a_callback_leaves_the_model_usable():
    model = package.load("net.onnx")
    options = {"batch_size": 8, "lr": 0.01, "strategy": "mirrored", "devices": "cpu:0,cpu:1"}
    losses = model.train("data.npz", steps=5, **options).losses
    np.testing.assert_allclose(
        losses, package.load("net.onnx").train("data.npz", steps=5, batch_size=8, lr=0.01).losses, atol=1e-5
    )
    with pytest.raises(ZeroDivisionError):
        model.train("data.npz", steps=5, on_step=lambda step: 1 / 0, **options)
    assert model.train("data.npz", steps=1, **options).losses[0] < losses[0]

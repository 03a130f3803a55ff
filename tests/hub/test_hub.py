"""hf:OWNER/NAME, against a hub on loopback, and beside Hugging Face's own reader of the cache."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from cli_support import PROGRAM, burnish, rejects
from hub_server import REPOSITORY, Hub
from huggingface_hub import scan_cache_dir, try_to_load_from_cache
from programs import on_a_terminal
from task_support import save_encoder, save_table, sentences

import onnx

NAME = f"hf:{REPOSITORY}"
CACHE = Path("home/hub")


@pytest.fixture
def hub(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for variable in list(os.environ):
        if variable.upper().startswith(("HF_", "HUGGING", "TRANSFORMERS_")) or variable.upper().endswith("_PROXY"):
            monkeypatch.delenv(variable)
    Path("source").mkdir()
    save_encoder(np.random.default_rng(0), "source/m.onnx", width=256)
    server = Hub()
    server.files = {
        "README.md": b"words",
        "config.json": b'{"model_type": "bert"}',
        "tokenizer.json": Path("source/tokenizer.json").read_bytes(),
        "onnx/model.onnx": Path("source/m.onnx").read_bytes(),
        "onnx/model_quantized.onnx": b"other",
    }
    Path("home").mkdir()
    monkeypatch.setenv("HF_ENDPOINT", server.url)
    monkeypatch.setenv("HF_HOME", str(tmp_path / "home"))
    yield server
    server.stop()


def cached():
    """What looks whole."""
    snapshots = CACHE.glob("*/snapshots/*")
    return {
        str(path.relative_to(top)): path.read_bytes() for top in snapshots for path in top.rglob("*") if path.is_file()
    }


def test_a_model_trains_by_name_and_lies_where_other_clients_look(hub):
    save_table("rows.csv", text=sentences(np.random.default_rng(0), 12), label=["a", "b", "c"] * 4)
    result = burnish(f"train {NAME} --data rows.csv --classes auto --out tuned/")
    assert "downloaded onnx/model.onnx" in result.stderr
    assert {"model.onnx", "tokenizer.json"} <= set(os.listdir("tuned"))
    assert cached() == {name: hub.files[name] for name in ("config.json", "tokenizer.json", "onnx/model.onnx")}
    assert (
        Path(try_to_load_from_cache(REPOSITORY, "onnx/model.onnx", CACHE)).read_bytes() == hub.files["onnx/model.onnx"]
    )
    scanned = scan_cache_dir(CACHE)
    assert scanned.warnings == []
    assert [list(repository.refs) for repository in scanned.repos] == [["main"]]


def test_a_cached_model_needs_no_download_and_no_server(hub, monkeypatch):
    first = burnish(f"inspect {NAME} --json").stdout
    hub.requests.clear()
    assert burnish(f"inspect {NAME} --json").stdout == first
    assert len(hub.requests) == 1
    with monkeypatch.context() as offline:
        offline.setenv("HF_HUB_OFFLINE", "1")
        assert burnish(f"inspect {NAME} --json").stdout == first
        rejects(f"inspect {NAME}/onnx/model_quantized.onnx", "not in the cache", "HF_HUB_OFFLINE")
    assert burnish(f"inspect {NAME}@{hub.commit} --json").stdout == first
    assert len(hub.requests) == 1
    hub.token = "now private"
    result = burnish(f"inspect {NAME} --json")
    assert result.stdout == first
    assert "the cached copy is used" in result.stderr


def test_a_new_commit_fetches_only_what_changed(hub):
    burnish(f"inspect {NAME}")
    hub.files["config.json"] = b"{}"
    assert burnish(f"inspect {NAME}").stderr.count("downloaded") == 1
    assert Path(try_to_load_from_cache(REPOSITORY, "config.json", CACHE)).read_bytes() == b"{}"


@pytest.mark.parametrize("takes_ranges", [True, False])
def test_a_download_that_is_cut_off_leaves_nothing_whole_and_resumes(hub, monkeypatch, takes_ranges):
    hub.bytes_left, hub.takes_ranges = 10_000, takes_ranges
    assert "run the command again to resume" in burnish(f"inspect {NAME}", status=1).stderr
    assert "onnx/model.onnx" not in cached()
    assert [path.stat().st_size for path in CACHE.rglob("*.incomplete")] == [10_000]
    with monkeypatch.context() as offline:
        offline.setenv("HF_HUB_OFFLINE", "1")
        rejects(f"inspect {NAME}", "not in the cache")
    hub.bytes_left = None
    hub.requests.clear()
    burnish(f"inspect {NAME}")
    assert hub.ranges() == ["bytes=10000-"]
    assert cached()["onnx/model.onnx"] == hub.files["onnx/model.onnx"]
    assert not list(CACHE.rglob("*.incomplete"))


def test_a_connection_that_keeps_breaking_is_resumed_within_one_run(hub):
    hub.most_at_once = 5000
    burnish(f"inspect {NAME}")
    assert hub.ranges()[:2] == ["bytes=5000-", "bytes=10000-"]
    assert cached()["onnx/model.onnx"] == hub.files["onnx/model.onnx"]


def test_damage_is_found_by_the_checksum(hub):
    hub.damages = True
    assert "does not match its checksum" in burnish(f"inspect {NAME}", status=1).stderr
    assert "onnx/model.onnx" not in cached()
    assert max(path.stat().st_size for path in CACHE.glob("*/blobs/*")) < 10_000
    hub.damages, hub.bytes_left = False, 10_000
    burnish(f"inspect {NAME}", status=1)
    next(CACHE.rglob("*.incomplete")).write_bytes(bytes(10_000))
    hub.bytes_left = None
    burnish(f"inspect {NAME}")
    assert cached()["onnx/model.onnx"] == hub.files["onnx/model.onnx"]


@pytest.mark.parametrize("in_file", [False, True])
def test_a_token_goes_to_the_hub_alone(hub, monkeypatch, in_file):
    hub.token = "made-up"
    rejects(f"inspect {NAME}", "no such repository", "HF_TOKEN")
    Path("home/token").write_text("made-up\n") if in_file else monkeypatch.setenv("HF_TOKEN", "made-up")
    hub.requests.clear()
    assert "made-up" not in burnish("inspect hf:old/name").stderr
    seen = {(origin, headers["Authorization"]) for origin, _, _, headers in hub.requests}
    assert seen == {("hub", "Bearer made-up"), ("store", None)}


def test_a_named_file_brings_its_side_file(hub):
    onnx.save(onnx.load("source/m.onnx"), "source/big 1.onnx", save_as_external_data=True, location="big 1.onnx_data")
    hub.files |= {f"extra/{path.name}": path.read_bytes() for path in Path("source").glob("big*")}
    words = [PROGRAM, "inspect", f"{NAME}/extra/big 1.onnx", "--json"]
    assert json.loads(subprocess.run(words, capture_output=True, check=True).stdout)["weights"][0]["name"] == "table"
    assert set(cached()) == {"config.json", "tokenizer.json", "extra/big 1.onnx", "extra/big 1.onnx_data"}


def test_an_encoder_comes_with_its_decoders_and_not_their_twins(hub):
    graphs = ["encoder_model", "decoder_model", "decoder_with_past_model", "decoder_model_merged", "encoder_model_q4"]
    hub.files = {f"onnx/{name}.onnx": hub.files["onnx/model.onnx"] for name in graphs}
    subprocess.run([PROGRAM, "inspect", NAME], capture_output=True)  # these graphs are no such model
    assert set(cached()) == {f"onnx/{name}.onnx" for name in graphs[:3]}


def test_two_processes_download_a_file_once(hub):
    runs = [subprocess.Popen([PROGRAM, "inspect", NAME], stdout=subprocess.DEVNULL) for _ in range(2)]
    assert [run.wait(60) for run in runs] == [0, 0]
    assert sum(origin == "store" for origin, *_ in hub.requests) == 1


def test_a_terminal_shows_a_bar(hub):
    assert "] " in on_a_terminal(["burnish", "inspect", NAME]).partition("downloaded onnx/model.onnx")[0]


def test_what_names_no_model_is_refused_with_the_way_out(hub):
    rejects("inspect hf:owner/missing", "hf:owner/missing", "no such repository", "check the name")
    rejects(f"inspect {NAME}/absent.onnx", "no such ONNX file", "onnx/model_quantized.onnx")
    for name in ("hf:", "hf:name", "hf:owner/..", f"{NAME}/../x.onnx"):
        rejects(f"inspect {name}", "write hf:OWNER/NAME")
    hub.files = {"a.onnx": b"", "b.onnx": b""}
    rejects(f"inspect {NAME}", "several ONNX files", f"{NAME}/a.onnx")
    hub.files = {"model.safetensors": b"", "../outside.onnx": b""}
    rejects(f"inspect {NAME}", "no ONNX file", "optimum-cli export")
    assert cached() == {}


def test_python_loads_by_name(hub):
    import burnish as package

    assert package.load(NAME).inputs == ["input_ids", "attention_mask"]


def test_the_program_starts_without_the_libraries_of_its_modules():
    loaded = subprocess.run(["ldd", PROGRAM], capture_output=True, text=True, check=True).stdout
    assert "libburnish" in loaded
    assert [name for name in ("libcurl", "libarrow", "libparquet") if name in loaded] == []

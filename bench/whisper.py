"""Times whisper-tiny: a training step beside Transformers', and transcription beside ONNX Runtime on the same files."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from measure import BURNISH, HERE, wait_for_peak
from speech_materials import at_model_rate, exported, prompts, write_table

from run import header, row

CLIPS, BATCH_SIZE = 12, 4


def output_and_peak(*command: object) -> tuple[str, int]:
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True)
    assert process.stdout
    return process.stdout.read(), wait_for_peak(process)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--folder", type=Path, default=HERE.parent / "build/bench", help="where the export is kept")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    folder, threads = options.folder.resolve(), options.threads
    model = exported(folder, "whisper-tiny")
    table = write_table(folder / "clips.csv", ("file", "text"), at_model_rate(folder, prompts(folder)[:CLIPS]))
    ours = [model, "--data", table, "--language=en", f"--batch-size={BATCH_SIZE}", f"--threads={threads}"]
    peer = [sys.executable, HERE / "speech_peers.py"]

    with TemporaryDirectory() as scratch:
        log = Path(scratch, "log.jsonl")
        _, our_peak = output_and_peak(
            BURNISH, "train", *ours, "--no-shuffle", "--clip=0", "--log", log, "--out", f"{scratch}/tuned"
        )
        our_step = statistics.median(json.loads(line)["seconds"] for line in log.read_text().splitlines()[1:])
    printed, their_peak = output_and_peak(*peer, "train", model, table, threads)
    their_step = statistics.median(json.loads(printed)[1:])

    start = time.perf_counter()
    printed, _ = output_and_peak(BURNISH, "predict", *ours)
    our_seconds = time.perf_counter() - start
    theirs = json.loads(output_and_peak(*peer, "transcribe", model, table, threads)[0])
    if [json.loads(line)["text"] for line in printed.splitlines()] != theirs["texts"]:
        raise RuntimeError("the transcripts are not those of ONNX Runtime")

    header(f"whisper-tiny on {threads} threads.", "work", "burnish", "peer", "times the peer")
    for work, own, other, unit in [
        (f"A step on {BATCH_SIZE} clips, beside Transformers", our_step, their_step, "s"),
        ("Its peak memory", our_peak / 1e9, their_peak / 1e9, "GB"),
        (f"Loading, and transcribing {CLIPS} clips, beside ONNX Runtime", our_seconds, theirs["seconds"], "s"),
    ]:
        row(work, f"{own:.2f} {unit}", f"{other:.2f} {unit}", f"**{other / own:.2f}**")


if __name__ == "__main__":
    main()

"""Times llama.cpp on a Llama model in 4 bits."""

import json
import subprocess
from pathlib import Path

import gguf
from safetensors.torch import load_file


def write_gguf(source: Path, path: Path) -> None:
    """With every matrix in Q4_0. It is only fit for timing: it has no tokenizer, and its heads keep PyTorch's order."""
    config = json.loads((source / "config.json").read_text())
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_vocab_size(config["vocab_size"])
    writer.add_tokenizer_model("none")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in load_file(source / "model.safetensors").items():
        kind = gguf.GGMLQuantizationType.Q4_0 if tensor.ndim == 2 else gguf.GGMLQuantizationType.F32
        writer.add_tensor(
            names.get_name(name, [".weight"]), gguf.quantize(tensor.float().numpy(), kind), raw_dtype=kind
        )
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def tokens_a_second(llama_bench: Path, model: Path, tokens: int, threads: int) -> float:
    line = [llama_bench, "-m", model, "-p", 0, "-n", tokens, "-t", threads, "-r", 1, "-o", "json"]
    return float(json.loads(subprocess.run([*map(str, line)], check=True, capture_output=True).stdout)[0]["avg_ts"])

"""Times llama.cpp on a Llama model in 4 bits."""

import json
import time
from collections.abc import Callable
from pathlib import Path

import gguf
import llama_cpp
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


def decoder(path: Path, threads: int) -> Callable[[int], list[float]]:
    """Gives a function that times some tokens. As in llama-bench, none is sampled, so this flatters it a little."""
    llama_cpp.llama_backend_init()
    model = llama_cpp.llama_model_load_from_file(bytes(path), llama_cpp.llama_model_default_params())
    settings = llama_cpp.llama_context_default_params()
    settings.n_threads = settings.n_threads_batch = threads
    context = llama_cpp.llama_init_from_model(model, settings)

    def decode(tokens: int) -> list[float]:
        llama_cpp.llama_memory_clear(llama_cpp.llama_get_memory(context), False)
        seconds = []
        for token in range(tokens):
            ids = (llama_cpp.llama_token * 1)(token)
            start = time.perf_counter()
            if llama_cpp.llama_decode(context, llama_cpp.llama_batch_get_one(ids, 1)) != 0:
                raise RuntimeError(f"{path}: llama.cpp could not decode a token")
            llama_cpp.llama_synchronize(context)
            seconds.append(time.perf_counter() - start)
        return seconds

    return decode

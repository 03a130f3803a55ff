"""Tiny models of Transformers' own classes, exported in Optimum's layout, and recordings for them."""

import json
import warnings
from pathlib import Path

import numpy as np
import onnxruntime
import torch
import transformers
from scipy.io import wavfile
from task_support import save_table
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors

import onnx

RATE = 16000
TONES = {"low": 337, "mid": 1163, "top": 3141}
WHISPER_TOKENS = ["endoftext", "startoftranscript", "en", "de", "translate", "transcribe", "notimestamps"]
CTC_SYMBOLS = ["<pad>", "<s>", "</s>", "<unk>", "|", *"LOWMIDTP'"]

torch.set_num_threads(1)


def spoken(words, rng, rate=RATE, seconds=0.15):
    """A tone for each word, with a pause after it."""
    times = np.arange(int(seconds * rate)) / rate
    parts = [np.r_[0.3 * np.sin(2 * np.pi * TONES[word] * times), np.zeros(rate // 20)] for word in words]
    sound = np.concatenate([np.zeros(rng.integers(rate // 50, rate // 10)), *parts])
    return (sound + 0.003 * rng.standard_normal(len(sound))).astype(np.float32)


def save_clips(rng, count, path="clips.csv", most_words=3):
    """Gives the sounds and their texts."""
    texts = [" ".join(rng.choice(list(TONES), rng.integers(1, most_words + 1))) for _ in range(count)]
    sounds = [spoken(text.split(), rng) for text in texts]
    files = [f"{Path(path).stem}{row}.wav" for row in range(count)]
    for file, sound in zip(files, sounds, strict=True):
        wavfile.write(file, RATE, sound)
    save_table(path, file=files, text=texts)
    return sounds, texts


def export(function, module, path, inputs, output, axes):
    """`axes` names the free axes of the inputs and the output, after the batch."""

    class Wrapper(torch.nn.Module):
        def forward(self, *given):
            return function(**dict(zip(inputs, given, strict=True)))

    wrapper = Wrapper()
    for name, child in module.named_children():
        wrapper.add_module(name, child)
    free = {name: {0: "batch_size", **axes.get(name, {})} for name in [*inputs, output]}
    with warnings.catch_warnings(action="ignore"):
        arguments = {"input_names": list(inputs), "output_names": [output], "dynamic_axes": free}
        torch.onnx.export(wrapper.eval(), tuple(inputs.values()), path, dynamo=False, opset_version=18, **arguments)


def save_twin(folder):
    """As Optimum's further decoders are, it is the same network with its weights under other names."""
    model = onnx.load(folder / "decoder_model.onnx")
    names = {tensor.name: f"twin_{number}" for number, tensor in enumerate(model.graph.initializer)}
    for tensor in model.graph.initializer:
        tensor.name = names[tensor.name]
    for node in model.graph.node:
        node.input[:] = [names.get(name, name) for name in node.input]
    onnx.save(model, folder / "decoder_with_past_model.onnx")


def export_with_decoder(model, folder, inputs):
    folder.mkdir()
    model.eval().config.save_pretrained(folder)
    model.generation_config.save_pretrained(folder)
    encoder, reads_text = model.get_encoder(), "input_ids" in inputs
    source = {1: "source"} if reads_text else {}
    axes = dict.fromkeys([*inputs, "last_hidden_state", "encoder_hidden_states", "encoder_attention_mask"], source)
    export(
        lambda **given: encoder(**given)[0], encoder, folder / "encoder_model.onnx", inputs, "last_hidden_state", axes
    )

    def decode(input_ids, encoder_hidden_states, encoder_attention_mask=None):
        states = transformers.modeling_outputs.BaseModelOutput(encoder_hidden_states)
        mask = {"attention_mask": encoder_attention_mask} if reads_text else {}
        mask["decoder_attention_mask"] = torch.ones_like(input_ids)  # with none, it looks for packed sequences
        return model(encoder_outputs=states, decoder_input_ids=input_ids, use_cache=False, **mask).logits

    given = {"input_ids": torch.ones((2, 3), dtype=int), "encoder_hidden_states": encoder(**inputs)[0].detach()}
    given |= {"encoder_attention_mask": inputs["attention_mask"]} if reads_text else {}
    axes |= {"input_ids": {1: "target"}, "logits": {1: "target"}}
    export(decode, model, folder / "decoder_model.onnx", given, "logits", axes)
    save_twin(folder)
    return model


def byte_tokenizer(special):
    """One token for each byte, and then the special ones."""
    vocabulary = {symbol: number for number, symbol in enumerate(sorted(pre_tokenizers.ByteLevel.alphabet()))}
    tokenizer = Tokenizer(models.BPE(vocabulary, []))
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    tokenizer.add_special_tokens(special)
    return tokenizer


def make_whisper(folder):
    """It hears one second. Its biases and norms are as they start, so the exporter merges them."""
    torch.manual_seed(0)
    tokenizer = byte_tokenizer([f"<|{name}|>" for name in WHISPER_TOKENS])
    ids = {name: tokenizer.token_to_id(f"<|{name}|>") for name in WHISPER_TOKENS}
    special = dict.fromkeys(["bos_token_id", "eos_token_id", "pad_token_id"], ids["endoftext"])
    special["decoder_start_token_id"] = ids["startoftranscript"]
    sizes = {
        f"{part}_{name}": size
        for part in ("encoder", "decoder")
        for name, size in [("layers", 1), ("attention_heads", 2), ("ffn_dim", 64)]
    }
    config = transformers.WhisperConfig(
        vocab_size=tokenizer.get_vocab_size(),
        d_model=32,
        max_source_positions=50,
        max_target_positions=24,
        init_std=0.15,
        suppress_tokens=None,
        begin_suppress_tokens=None,
        attn_implementation="eager",
        **sizes,
        **special,
    )
    model = transformers.WhisperForConditionalGeneration(config)
    model.generation_config = transformers.GenerationConfig(
        is_multilingual=True,
        lang_to_id={"<|en|>": ids["en"], "<|de|>": ids["de"]},
        max_length=24,
        task_to_id={name: ids[name] for name in ("translate", "transcribe")},
        no_timestamps_token_id=ids["notimestamps"],
        suppress_tokens=[tokenizer.token_to_id("("), *range(ids["startoftranscript"], ids["notimestamps"] + 1)],
        begin_suppress_tokens=[ids["endoftext"]],
        **special,
    )
    export_with_decoder(model, folder, {"input_features": torch.zeros(2, 80, 100)})
    tokenizer.save(str(folder / "tokenizer.json"))
    extractor = transformers.WhisperFeatureExtractor(chunk_length=1)
    extractor.save_pretrained(folder)
    return model, tokenizer, extractor


def make_trocr(folder):
    torch.manual_seed(0)
    tokenizer = byte_tokenizer(["<s>", "<pad>", "</s>"])
    tokenizer.post_processor = processors.TemplateProcessing(
        "<s> $A </s>", special_tokens=[("<s>", 256), ("</s>", 258)]
    )
    encoder = transformers.ViTConfig(
        hidden_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=32,
        image_size=16,
        patch_size=8,
        initializer_range=0.2,
    )
    decoder = transformers.TrOCRConfig(
        vocab_size=259,
        d_model=16,
        decoder_layers=1,
        decoder_attention_heads=2,
        decoder_ffn_dim=32,
        max_position_embeddings=12,
        init_std=0.2,
    )
    special = {"decoder_start_token_id": 258, "eos_token_id": 258, "pad_token_id": 257}
    config = transformers.VisionEncoderDecoderConfig.from_encoder_decoder_configs(encoder, decoder, **special)
    config._attn_implementation = "eager"
    model = transformers.VisionEncoderDecoderModel(config)
    model.generation_config = transformers.GenerationConfig(max_length=12, **special)
    export_with_decoder(model, folder, {"pixel_values": torch.zeros(2, 3, 16, 16)})
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "preprocessor_config.json").write_text(
        '{"image_processor_type": "ViTImageProcessor", "size": {"height": 16, "width": 16}}'
    )
    return model, tokenizer


def make_t5(folder):
    torch.manual_seed(0)
    pieces = [(piece, -1.0) for piece in ["<pad>", "</s>", "<unk>", "▁", *"abcdefgh"]]
    tokenizer = Tokenizer(models.Unigram(pieces, 2))
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    tokenizer.post_processor = processors.TemplateProcessing("$A </s>", special_tokens=[("</s>", 1)])
    tokenizer.add_special_tokens(["<pad>", "</s>", "<unk>"])
    config = transformers.T5Config(
        vocab_size=len(pieces),
        d_model=16,
        d_kv=8,
        d_ff=32,
        num_layers=1,
        num_heads=2,
        dropout_rate=0,
        decoder_start_token_id=0,
        attn_implementation="eager",
    )
    ids = torch.ones((2, 5), dtype=int)
    model = export_with_decoder(
        transformers.T5ForConditionalGeneration(config), folder, {"input_ids": ids, "attention_mask": ids.clone()}
    )
    tokenizer.save(str(folder / "tokenizer.json"))
    return model, tokenizer


def make_wav2vec2(folder, kind=transformers.Wav2Vec2ForCTC, masks=False):
    """With no mask it normalises over time, as wav2vec2-base does."""
    torch.manual_seed(0)
    config = transformers.Wav2Vec2Config(
        vocab_size=len(CTC_SYMBOLS),
        hidden_size=32,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=32,
        conv_dim=[16] * 3,
        conv_kernel=[20, 8, 6],
        conv_stride=[10, 4, 4],
        num_conv_pos_embeddings=8,
        num_conv_pos_embedding_groups=2,
        feat_extract_norm="layer" if masks else "group",
        do_stable_layer_norm=masks,
        ctc_loss_reduction="mean",
        initializer_range=0.2,
        mask_time_prob=0,
        attn_implementation="eager",
    )
    model = kind(config).eval()
    folder.mkdir()
    config.save_pretrained(folder)
    inputs = {"input_values": torch.randn(2, 4000)} | (
        {"attention_mask": torch.ones((2, 4000), dtype=int)} if masks else {}
    )
    output = "logits" if kind is transformers.Wav2Vec2ForCTC else "last_hidden_state"
    axes = {name: {1: "samples"} for name in inputs} | {output: {1: "frames"}}
    export(lambda **given: model(**given)[0], model, folder / "model.onnx", inputs, output, axes)
    if kind is transformers.Wav2Vec2ForCTC:
        (folder / "vocab.json").write_text(json.dumps({symbol: label for label, symbol in enumerate(CTC_SYMBOLS)}))
    extractor = transformers.Wav2Vec2FeatureExtractor(return_attention_mask=masks)
    extractor.save_pretrained(folder)
    return model, extractor


def session(path):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options)


def greedy_tokens(folder, inputs, prompt, end, most, decoder="decoder_model.onnx", suppressed=()):
    """By ONNX Runtime, with no cache."""
    given = {"encoder_hidden_states": session(f"{folder}/encoder_model.onnx").run(None, inputs)[0]}
    given |= {"encoder_attention_mask": inputs["attention_mask"]} if "attention_mask" in inputs else {}
    run, ids = session(f"{folder}/{decoder}").run, list(prompt)
    while len(ids) < most:
        scores = run(None, given | {"input_ids": np.array([ids])})[0][0, -1]
        scores[list(suppressed)] = -np.inf
        if scores.argmax() == end:
            break
        ids.append(int(scores.argmax()))
    return ids[len(prompt) :]

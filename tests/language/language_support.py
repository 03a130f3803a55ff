"""Tiny chat models in the forms that exporters write, and what Transformers makes of them."""

import json
import shutil
import subprocess
import warnings
from pathlib import Path

import numpy as np
import torch
import transformers
from cli_support import PROGRAM
from text_support import SENTENCES
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

import onnx
from onnx import helper, numpy_helper

BOS, EOS, END_OF_TURN = "<s>", "</s>", "<|end|>"
TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}<|{{ m.role }}|>\n{{ m.content }}<|end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|assistant|>\n{% endif %}"
)
LAYERS, HEADS, KV_HEADS, HEAD_WIDTH, POSITIONS = 2, 4, 2, 16, 400


def say(role, content, **more):
    return {"role": role, "content": content, **more}


def write_rows(path, rows):
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows))


def generated(model, *words):
    """What `generate --json` prints. The words are not split, so a prompt may have spaces."""
    result = subprocess.run([PROGRAM, "generate", model, "--json", *words], capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def make_tokenizer():
    """It adds a BOS, as its template does. The template's end of a turn is not its EOS."""
    made = Tokenizer(models.BPE())
    made.pre_tokenizer, made.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    special = [BOS, EOS, END_OF_TURN, "<|system|>", "<|user|>", "<|assistant|>"]
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=300, special_tokens=special, initial_alphabet=alphabet, show_progress=False
    )
    made.train_from_iterator([SENTENCES[0], *["the keeper\n\n"] * 3], trainer)
    made.post_processor = processors.TemplateProcessing(f"{BOS} $A", special_tokens=[(BOS, 0)])
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=made, bos_token=BOS, eos_token=EOS, chat_template=TEMPLATE
    )


def make_llama(**more):
    torch.manual_seed(0)
    config = transformers.LlamaConfig(
        vocab_size=300,
        hidden_size=HEADS * HEAD_WIDTH,
        intermediate_size=48,
        num_hidden_layers=LAYERS,
        num_attention_heads=HEADS,
        num_key_value_heads=KV_HEADS,
        max_position_embeddings=POSITIONS,
        initializer_range=0.18,
        bos_token_id=0,
        eos_token_id=1,
        **more,
    )
    return transformers.LlamaForCausalLM(config).eval()


def make_gpt2():
    torch.manual_seed(0)
    sizes = {"vocab_size": 300, "n_embd": 32, "n_layer": LAYERS, "n_head": HEADS, "n_positions": POSITIONS}
    config = transformers.GPT2Config(**sizes, initializer_range=0.25, bos_token_id=0, eos_token_id=1)
    return transformers.GPT2LMHeadModel(config).eval()


def export(model, folder, tokenizer, has_cache=False, fold=True):
    """As Optimum does: with the TorchScript exporter, and the names of the model's own modules."""
    cache_names = [f"past_key_values.{i}.{kind}" for i in range(LAYERS * has_cache) for kind in ("key", "value")]
    forward = model.forward

    def flat(input_ids, attention_mask, *rest):
        if not has_cache:
            return forward(input_ids=input_ids, attention_mask=attention_mask, use_cache=False).logits
        cache = transformers.DynamicCache(config=model.config)
        for layer, keys, values in zip(cache.layers, rest[1::2], rest[2::2], strict=True):
            layer.keys, layer.values, layer.is_initialized = keys, values, True
        logits = forward(input_ids, attention_mask, rest[0], cache, use_cache=True).logits
        return logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))

    past = 3 * has_cache
    inputs = {"input_ids": torch.ones(2, 5, dtype=torch.int64), "attention_mask": torch.ones(2, past + 5).long()}
    if has_cache:
        inputs["position_ids"] = torch.arange(past, past + 5).expand(2, 5)
        inputs |= {name: torch.zeros(2, KV_HEADS, past, HEAD_WIDTH) for name in cache_names}
    axes = {name: {0: "batch", 2: "past"} if name in cache_names else {0: "batch", 1: name} for name in inputs}
    outputs = ["logits", *(name.replace("past_key_values", "present") for name in cache_names)]
    Path(folder).mkdir()
    model.forward = flat
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        options = {"input_names": list(inputs), "output_names": outputs, "dynamic_axes": axes, "opset_version": 18}
        path = f"{folder}/model.onnx"
        torch.onnx.export(model, tuple(inputs.values()), path, dynamo=False, do_constant_folding=fold, **options)
    del model.forward
    model.config.architectures = [type(model).__name__]
    model.config.save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def export_as_genai(model, folder, tokenizer):
    """As ONNX Runtime GenAI's builder does: with GroupQueryAttention, joined projections, and no config.json."""
    nodes, weights = [], {}

    def add(op, *inputs, outputs=1, name=None, domain="", **attributes):
        names = [f"v{len(nodes)}_{i}" for i in range(outputs)]
        nodes.append(helper.make_node(op, inputs, names, name or names[0], domain=domain, **attributes))
        return names[0]

    def stored(name, value):
        weights[name] = value.detach().numpy() if isinstance(value, torch.Tensor) else np.asarray(value)
        return name

    def product(x, name, *layers):
        matrix = stored(f"{name}.MatMul.weight", torch.cat([layer.weight for layer in layers]).T)
        return add("MatMul", x, matrix, name="/" + name.replace(".", "/") + "/MatMul")

    def norm(x, name, layer):
        scale = stored(f"{name}.weight", layer.weight)
        return add("SimplifiedLayerNormalization", x, scale, axis=-1, epsilon=layer.variance_epsilon, stash_type=1)

    angles = torch.arange(POSITIONS)[:, None] * model.model.rotary_emb.inv_freq
    tables = stored("cos_cache", angles.cos()), stored("sin_cache", angles.sin())
    one = stored("one", [1])
    lengths = add("Cast", add("Sub", add("ReduceSum", "attention_mask", one, keepdims=0), one), to=6)
    longest = add("Cast", add("Gather", add("Shape", "attention_mask"), stored("axis", 1)), to=6)
    x = add("Gather", stored("model.embed_tokens.weight", model.model.embed_tokens.weight), "input_ids")
    caches = []
    for i, layer in enumerate(model.model.layers):
        at, attention, mlp = f"model.layers.{i}", layer.self_attn, layer.mlp
        caches += [f"past_key_values.{i}.key", f"past_key_values.{i}.value"]
        h = norm(x, f"{at}.input_layernorm", layer.input_layernorm)
        h = product(h, f"{at}.attn.qkv_proj", attention.q_proj, attention.k_proj, attention.v_proj)
        heads = {"num_heads": HEADS, "kv_num_heads": KV_HEADS, "do_rotary": 1, "domain": "com.microsoft"}
        h = add("GroupQueryAttention", h, "", "", *caches[-2:], lengths, longest, *tables, outputs=3, **heads)
        x = add("Add", x, product(h, f"{at}.attn.o_proj", attention.o_proj))
        h = norm(x, f"{at}.post_attention_layernorm", layer.post_attention_layernorm)
        gate, up = product(h, f"{at}.mlp.gate_proj", mlp.gate_proj), product(h, f"{at}.mlp.up_proj", mlp.up_proj)
        h = add("Mul", add("Mul", gate, add("Sigmoid", gate)), up)
        x = add("Add", x, product(h, f"{at}.mlp.down_proj", mlp.down_proj))
    product(norm(x, "model.norm", model.model.norm), "lm_head", model.lm_head)
    nodes[-1].output[0] = "logits"
    inputs = [helper.make_tensor_value_info(name, 7, ["batch", name]) for name in ("input_ids", "attention_mask")]
    inputs += [helper.make_tensor_value_info(name, 1, ["batch", KV_HEADS, "past", "width"]) for name in caches]
    logits = helper.make_tensor_value_info("logits", 1, ["batch", "input_ids", model.config.vocab_size])
    tensors = [numpy_helper.from_array(array, name) for name, array in weights.items()]
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    graph = helper.make_graph(nodes, "main", inputs, [logits], tensors)
    tokenizer.save_pretrained(folder)
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), f"{folder}/model.onnx")
    settings = {"model": {"type": "llama", "context_length": POSITIONS, "eos_token_id": 1}}
    Path(folder, "genai_config.json").write_text(json.dumps(settings))


def quantize_to_four_bits(source, folder):
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    shutil.copytree(source, folder)
    quantizer = MatMulNBitsQuantizer(onnx.load(f"{source}/model.onnx"), block_size=32, is_symmetric=False)
    quantizer.process()
    onnx.save(quantizer.model.model, f"{folder}/model.onnx")


def in_onnx_runtime(folder):
    """A function from a list of ids to the logits at each, with no cache."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(f"{folder}/model.onnx", options)

    def logits(ids):
        ids = np.array([ids])
        made = {"input_ids": ids, "attention_mask": np.ones_like(ids), "position_ids": np.arange(ids.size)[None]}
        empty = np.zeros((1, KV_HEADS, 0, HEAD_WIDTH), np.float32)
        return torch.tensor(
            session.run(["logits"], {i.name: made.get(i.name, empty) for i in session.get_inputs()})[0][0]
        )

    return logits


def in_pytorch(model):
    return lambda ids: model(torch.tensor([ids])).logits[0]


def prompt_ids(tokenizer, messages, **options):
    text = tokenizer.apply_chat_template(messages, add_generation_prompt=True, tokenize=False, **options)
    return tokenizer.encode(text, add_special_tokens=False)


def surprisal(logits_of, prompt, answer):
    """Minus the answer's log-probability."""
    logits = logits_of(prompt + answer)[len(prompt) - 1 : -1]
    return torch.nn.functional.cross_entropy(logits, torch.tensor(answer), reduction="sum")


def chat_loss(logits_of, tokenizer, conversations, keeps_gradient=False, **options):
    """Each answer with its end token, scored by itself after the ids that generation would be given."""
    total = count = 0
    for messages in conversations:
        for i, message in enumerate(messages):
            if message["role"] == "assistant" and message["content"]:
                answer = tokenizer.encode(message["content"] + END_OF_TURN, add_special_tokens=False)
                total += surprisal(logits_of, prompt_ids(tokenizer, messages[:i], **options), answer)
                count += len(answer)
    return total / count if keeps_gradient else total.item() / count


def greedy(logits_of, prompt, count, ends=()):
    ids = list(prompt)
    with torch.no_grad():
        while len(ids) < len(prompt) + count and (len(ids) == len(prompt) or ids[-1] not in ends):
            ids.append(int(logits_of(ids)[-1].argmax()))
    return ids[len(prompt) :]

import functools
import shutil

import pytest


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def tokenizer():
    import language_support

    return language_support.make_tokenizer()


@pytest.fixture(scope="session")
def model_in(tmp_path_factory, tokenizer):
    """Copies an export to a folder of its form's name, and gives the function that computes its logits elsewhere."""
    import language_support as support

    root = tmp_path_factory.mktemp("exports")

    @functools.cache
    def make(form):
        if form.endswith("-4bit"):
            make(form.removesuffix("-4bit"))
            support.quantize_to_four_bits(root / form.removesuffix("-4bit"), root / form)
            return support.in_onnx_runtime(root / form)
        model = support.make_gpt2() if form == "gpt2" else support.make_llama(tie_word_embeddings=form == "tied")
        if form == "genai":
            support.export_as_genai(model, root / form, tokenizer)
        else:
            support.export(model, root / form, tokenizer, has_cache=form == "cached", fold=form != "tied")
        return support.in_pytorch(model)

    def copy(form):
        logits_of = make(form)
        shutil.copytree(root / form, form)
        return logits_of

    return copy

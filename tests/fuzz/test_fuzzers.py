"""The fuzzers run seldom, so this notices when the sources move away from under them."""

import pytest
from fuzz_seeds import ROOT, SEEDS
from run_fuzzers import words_for


def test_each_target_has_seeds():
    assert {path.stem for path in (ROOT / "tests/fuzz/targets").iterdir()} == set(SEEDS) - {"assay"}


@pytest.mark.parametrize("name", SEEDS)
def test_each_fuzzer_finds_the_words_of_its_format(name):
    assert words_for(name)

"""The random operators draw from the right distributions."""

import numpy as np
from making import Case, f32, floats, graph, node, parse
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

COUNT = 20_000
UNLIKELY = 1e-3


def test_uniform_and_normal():
    like = floats(COUNT)
    uniform, normal = stats.uniform(-1, 4).cdf, stats.norm(2, 3).cdf
    for case, distribution in [
        (node("RandomUniform", shape=[COUNT], low=-1.0, high=3.0), uniform),
        (node("RandomUniformLike", like, low=-1.0, high=3.0, seed=1.0), uniform),
        (node("RandomNormal", shape=[COUNT], mean=2.0, scale=3.0), normal),
        (node("RandomNormalLike", like, mean=2.0, scale=3.0, seed=1.0), normal),
    ]:
        assert stats.kstest(case.run()[0], distribution).pvalue > UNLIKELY


def test_bernoulli():
    (draws,) = node("Bernoulli", np.tile(f32([0, 0.3, 1]), (COUNT, 1))).run()
    never, sometimes, always = draws.sum(0)
    assert never == 0 and always == COUNT
    assert stats.binomtest(int(sometimes), COUNT, 0.3).pvalue > UNLIKELY


def test_multinomial():
    chances = np.array([0.5, 0.125, 0.375])
    (draws,) = node("Multinomial", f32([np.log(chances) + 4]), sample_size=COUNT).run()
    assert stats.chisquare(np.bincount(draws[0]), COUNT * chances).pvalue > UNLIKELY


def test_dropout_and_its_gradient_use_one_mask():
    x = floats(COUNT)
    case = node("Dropout", x, f32(0.2), np.array(True), outputs=2)
    y, kept = case.run()
    assert stats.binomtest(int(kept.sum()), COUNT, 0.8).pvalue > UNLIKELY
    assert_allclose(y, x * kept / 0.8, rtol=1e-6)
    assert_allclose(case.gradients()[0], kept / 0.8, rtol=1e-6)


def test_a_seed_decides_the_numbers():
    first, again, other = (node("RandomUniform", shape=[9], seed=seed).run()[0] for seed in (1.0, 1.0, 2.0))
    assert_array_equal(first, again)
    assert not np.isin(first, other).any()


def test_training_draws_anew_at_each_step_and_repeats_with_its_seed():
    text = "(float[N,64] x) => (float[N,64] out) { d = Dropout(x, ratio, on)  out = Mul(d, w) }"
    model = Case(parse(text, {"ratio": f32(0.5), "on": np.array(True), "w": floats(64)}), {}).load()
    data = {"x": floats(4, 64), "y": floats(4, 64)}
    options = {"loss": "mse", "lr": 0.0, "steps": 3, "no_shuffle": True}
    first, again, other = (model.train(data, seed=seed, **options).losses for seed in (1, 1, 2))
    assert first == again
    assert len({*first, *other}) == 6


def test_nodes_and_steps_of_a_loop_draw_apart():
    outside, inside = graph(
        """() => (float[4] a, float[3,4] all) {
            a = RandomUniform<shape = [4]>()  n = Constant<value = int64 {3}>()
            all = Loop(n, "") <body = b (int64 i, bool go) => (bool on, float[4] row) {
                on = Identity(go)  row = RandomUniform<shape = [4]>() }> }"""
    ).run()
    assert len({*outside, *inside.flat}) == 16

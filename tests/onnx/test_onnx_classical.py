"""What the converters of scikit-learn, XGBoost and LightGBM write, against ONNX Runtime."""

import warnings

import burnish
import lightgbm
import numpy as np
import onnxmltools
import pytest
import scipy.stats
import skl2onnx
import xgboost
from making import Case, check_slope, f32, floats, i64, node
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn import ensemble, impute, linear_model, neighbors, preprocessing, svm, tree
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.pipeline import make_pipeline

pytestmark = pytest.mark.filterwarnings("ignore")

X = np.random.default_rng(0).normal(size=(160, 4)).astype(np.float32)
GAPPY = np.where(np.random.default_rng(1).random(X.shape) < 0.1, np.nan, X)
TARGETS = {
    "value": X[:, 0] * X[:, 1] + X[:, 2],
    "values": X[:, :2] * X[:, 2:],
    "two": (X[:, 0] + X[:, 1] ** 2 > 1) * 5 + 2,
    "three": np.digitize(X[:, 0] + X[:, 3], [-0.5, 0.7]),
}
FEW = {"n_estimators": 5}


def expect_as_onnx_runtime(case, tolerance=2e-5):
    for ours, theirs in zip(case.run(), case.oracle(), strict=True):
        if isinstance(theirs, list):
            theirs = f32([[row[label] for label in sorted(row)] for row in theirs])
        if theirs.dtype.kind == "f":
            np.testing.assert_allclose(ours, theirs, tolerance, tolerance, strict=True)
        else:
            np.testing.assert_array_equal(ours, theirs, strict=True)


def converted(estimator, x, y=None):
    if "random_state" in estimator.get_params():
        estimator.set_params(random_state=0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        model = skl2onnx.to_onnx(estimator.fit(x, y), x[:1], target_opset={"": 18, "ai.onnx.ml": 3})
    return Case(model, {"X": x})


@pytest.mark.parametrize(
    ("estimator", "targets"),
    [
        (tree.DecisionTreeClassifier(max_depth=4), "three"),
        (tree.DecisionTreeRegressor(max_depth=4), "value values"),
        (ensemble.RandomForestClassifier(**FEW, min_samples_leaf=7), "three"),
        (ensemble.ExtraTreesRegressor(**FEW), "value values"),
        (ensemble.GradientBoostingClassifier(**FEW), "two three"),
        (ensemble.GradientBoostingRegressor(**FEW), "value"),
        (ensemble.AdaBoostRegressor(**FEW), "value"),
        (ensemble.IsolationForest(n_estimators=2, max_samples=16), "value"),
        (svm.SVC(), "two three"),
        (svm.SVC(kernel="poly", coef0=1, probability=True), "two three"),
        (svm.NuSVC(kernel="linear"), "three"),
        (svm.SVR(kernel="sigmoid", gamma=0.05), "value"),
        (svm.OneClassSVM(nu=0.01, gamma=0.01, tol=0.5), "value"),
        (svm.LinearSVC(), "two three"),
        (linear_model.RidgeClassifier(), "two"),
        (linear_model.Ridge(), "value values"),
        (neighbors.KNeighborsClassifier(3), "three"),
    ],
    ids=lambda value: value if isinstance(value, str) else type(value).__name__,
)
def test_scikit_learn(estimator, targets):
    for target in targets.split():
        case = converted(estimator, X, TARGETS[target])
        case.inputs["X"] = X[::-1] * np.float32(1.1)
        expect_as_onnx_runtime(case)


# ONNX Runtime 1.26 gives these negative probabilities, so scikit-learn is the oracle.
@pytest.mark.parametrize(
    "estimator", [tree.DecisionTreeClassifier(max_depth=4), ensemble.RandomForestClassifier(**FEW)]
)
def test_a_forest_of_two_classes(estimator):
    labels, probabilities = converted(estimator, X, TARGETS["two"]).run()
    np.testing.assert_array_equal(labels, estimator.predict(X))
    np.testing.assert_allclose(probabilities, estimator.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize("target", ["value", "two", "three"])
@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_boosted_trees_with_missing_values(library, target):
    kinds = {
        "xgboost": (xgboost.XGBRegressor, xgboost.XGBClassifier),
        "lightgbm": (lightgbm.LGBMRegressor, lightgbm.LGBMClassifier),
    }
    y = TARGETS[target] if target != "two" else TARGETS[target] // 5
    quiet = {"verbose": -1} if library == "lightgbm" else {}
    estimator = kinds[library][target != "value"](**FEW, n_jobs=1, **quiet).fit(GAPPY, y)
    model = getattr(onnxmltools, f"convert_{library}")(estimator, initial_types=[("X", FloatTensorType([None, 4]))])
    case = Case(model, {"X": GAPPY})
    expect_as_onnx_runtime(case)
    theirs = estimator.predict(GAPPY)[:, None] if target == "value" else estimator.predict_proba(GAPPY)
    np.testing.assert_allclose(case.run()[-1], theirs, atol=1e-5)


def test_preprocessors():
    expect_as_onnx_runtime(converted(make_pipeline(impute.SimpleImputer(), preprocessing.RobustScaler()), GAPPY))
    colours = np.array([["red", "S"], ["blue", "M"], ["red", "L"]], object)
    for encoder in (preprocessing.OneHotEncoder(), preprocessing.OrdinalEncoder()):
        expect_as_onnx_runtime(converted(encoder, colours))
        expect_as_onnx_runtime(converted(encoder, i64([[3, -1], [9, -1], [3, 4]])))
    unknown = converted(preprocessing.OneHotEncoder(), colours)
    unknown.inputs["X"] = np.array([["green", "S"]], object)
    with pytest.raises(burnish.InputError, match="not among its categories"):
        unknown.run()


@pytest.mark.parametrize("vectorizer", [CountVectorizer(ngram_range=(1, 2)), TfidfVectorizer(sublinear_tf=False)])
def test_text_pipelines(vectorizer):
    reviews = np.array(["A good, good film", "the plot was bad", "Good acting; no plot", "bad bad BAD"], object)
    pipeline = make_pipeline(vectorizer, linear_model.LogisticRegression())
    case = converted(pipeline, reviews, [1, 0, 1, 0])
    labels, probabilities = case.run()
    assert labels.tolist() == [1, 0, 1, 0]
    np.testing.assert_allclose(probabilities, pipeline.predict_proba(reviews), atol=1e-5)


def stump(operator, prefix, **settings):
    nodes = {"nodes_treeids": [0, 0, 0, 4], "nodes_nodeids": [0, 1, 2, 0], "nodes_featureids": [1, 0, 0, 0]}
    nodes |= {"nodes_modes": ["BRANCH_GT", "LEAF", "LEAF", "LEAF"], "nodes_values": [0.0] * 4}
    nodes |= {"nodes_truenodeids": [1, 0, 0, 0], "nodes_falsenodeids": [2, 0, 0, 0]}
    votes = {"treeids": [0, 0, 0, 4], "nodeids": [1, 1, 2, 0], "ids": [0, 2, 1, 0], "weights": [0.2, 0.6, 0.7, 0.1]}
    return node(f"ai.onnx.ml.{operator}", X, **nodes | {f"{prefix}_{key}": votes[key] for key in votes} | settings)


def linear(transform):
    settings = {"coefficients": [1.0, -2.0, 0.5, 0.0], "intercepts": [0.1], "classlabels_ints": [3, 8]}
    return node("ai.onnx.ml.LinearClassifier", X, outputs=2, post_transform=transform, **settings)


SMOOTH = [
    node("ai.onnx.ml.Imputer", X, imputed_value_floats=[1.0], replaced_value_float=9.0),
    node("ai.onnx.ml.FeatureVectorizer", X, X[:, :2], inputdimensions=[3, 4]),
    node("com.microsoft.CDist", X, floats(3, 4), metric="euclidean"),
    converted(svm.SVR(), X, TARGETS["value"]),
    converted(svm.SVC(), X, TARGETS["two"]),
]
BY_HAND = [
    *(
        stump("TreeEnsembleRegressor", "target", n_targets=3, aggregate_function=how)
        for how in ("AVERAGE", "MIN", "MAX")
    ),
    stump("TreeEnsembleRegressor", "target", n_targets=3, post_transform="SOFTMAX_ZERO"),
    stump("TreeEnsembleClassifier", "class", outputs=2, classlabels_int64s=[4, 5, 6], base_values=[0.0, 0.1, 0.3]),
    linear("NONE"),
]


@pytest.mark.parametrize("case", SMOOTH + BY_HAND, ids=lambda case: case.model.graph.node[0].op_type)
def test_settings_that_converters_seldom_write(case):
    expect_as_onnx_runtime(case)


@pytest.mark.parametrize("case", SMOOTH, ids=lambda case: case.model.graph.node[0].op_type)
def test_slopes(case):
    check_slope(case)


def test_probit_is_the_inverse_of_the_normal_distribution():
    shares = f32([[0.0], [1e-4], [0.3], [0.5], [0.99], [1.0]])
    case = node("ai.onnx.ml.LinearRegressor", shares, coefficients=[1.0], post_transform="PROBIT")
    np.testing.assert_allclose(case.run()[0], scipy.stats.norm.ppf(shares), 1e-5, 1e-6)


@pytest.mark.parametrize(
    ("change", "phrase"),
    [
        ({"nodes_truenodeids": [0, 0, 0, 0]}, "a tree has a cycle"),
        ({"nodes_truenodeids": [7, 0, 0, 0]}, "tree 0 has no node 7"),
        ({"nodes_featureids": [4, 0, 0, 0]}, "feature 4, but there are 4"),
        ({"target_ids": [0, 3, 1, 0]}, "target 3, but there are 3"),
        ({"nodes_nodeids": [0, 1]}, "'nodes_nodeids' has 2 entries"),
    ],
)
def test_a_damaged_tree(change, phrase):
    with pytest.raises(burnish.InputError, match=phrase):
        stump("TreeEnsembleRegressor", "target", n_targets=3, **change).run()

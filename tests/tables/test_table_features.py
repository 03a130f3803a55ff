"""Categories, gaps and ignored columns, against pandas' and scikit-learn's encodings."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cli_support import burnish, oracle, rejects
from numpy.testing import assert_allclose
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder
from table_support import customers, recipe_of, save_mlp
from task_support import answers, score

TRAIN = "train m.onnx --data t.csv --out o.onnx"


def one_hot(**options):
    return lambda column: OneHotEncoder(sparse_output=False, **options).fit_transform(column.fillna("~").to_frame())


def matrix(frame, encode, flags_gaps=False):
    parts = []
    for _, column in frame.drop(columns="label").items():
        is_number = pd.api.types.is_numeric_dtype(column)
        parts.append(column.fillna(column.mean()) if is_number else encode(column))
        if is_number and flags_gaps and column.isna().any():
            parts.append(column.isna())
    return np.column_stack(parts).astype(np.float32)


def outputs_for(data):
    burnish(f"run o.onnx --data {data} --out out.npz")
    return np.load("out.npz")["out"]


@pytest.mark.parametrize(
    ("encode", "flags_gaps"),
    [
        (one_hot(), False),
        (pd.get_dummies, False),
        (lambda column: pd.get_dummies(column, drop_first=True), False),
        (lambda column: OrdinalEncoder().fit_transform(column.fillna("~").to_frame()), False),
        (one_hot(), True),
    ],
)
def test_the_width_chooses_the_encoding_and_the_graph_takes_raw_numbers(encode, flags_gaps):
    frame = customers()
    frame.to_csv("t.csv", index=False)
    x = matrix(frame, encode, flags_gaps)
    save_mlp(x.shape[1], 2)
    burnish(TRAIN)
    frame.iloc[:, ::-1].to_csv("reversed.csv", index=False)
    assert_allclose(outputs_for("reversed.csv"), oracle("o.onnx", x=x), atol=1e-5)


def test_two_categories_may_share_a_flag():
    frame = customers().dropna()
    frame.to_csv("t.csv", index=False)
    x = matrix(frame, one_hot(drop="if_binary"))
    save_mlp(x.shape[1], 2)
    burnish(TRAIN)
    assert_allclose(outputs_for("t.csv"), oracle("o.onnx", x=x), atol=1e-5)


def test_new_rows_get_the_training_datas_values_and_unknown_categories_are_counted():
    frame = customers()
    frame.to_csv("t.csv", index=False)
    save_mlp(9, 2)
    Path("new.csv").write_text("income,city,age,plan,z,label\nNA,Lima,30,PLUS,1,stays\n7,Lima,,basic,0,stays\n")
    assert (
        '2 cells have a category that training never saw, such as "Lima" in line 2'
        in burnish(f"{TRAIN} --validate new.csv").stderr
    )
    x = [[frame.income.mean(), 0, 0, 0, 0, 30, 0, 1, 1], [7, 0, 0, 0, 0, frame.age.mean(), 1, 0, 0]]
    assert_allclose(outputs_for("new.csv"), oracle("o.onnx", x=np.float32(x)), atol=1e-5)
    said = burnish("predict o.onnx --data new.csv").stderr
    assert "training never saw" in said
    assert "('income'): 1 missing cell gets the training data's mean" in said
    Path("new.csv").write_text("income,city,age,plan,z\nmuch,Oslo,30,plus,1\n")
    rejects("predict o.onnx --data new.csv", "('income'): line 2", '"much"')


def test_copies_in_other_formats_give_the_same_model():
    frame = customers()
    frame.to_csv("t.csv", index=False)
    frame.to_csv("european.csv", sep=";", decimal=",", encoding="utf-8-sig", lineterminator="\r\n", na_rep="#N/A")
    frame.to_csv("unicode.txt", sep="\t", encoding="utf-16", index=False, quoting=1)
    grouped = frame.assign(income=frame.income.map("{:,.2f}".format))
    grouped.to_csv("grouped.csv", index=False)
    for name, separator in (("spaced.csv", "\xa0"), ("pointed.csv", ".")):
        marks = {ord(","): separator, ord("."): ","}
        grouped.assign(income=grouped.income.str.translate(marks)).to_csv(name, sep=";", decimal=",", index=False)
    frame.to_json("t.jsonl", orient="records", lines=True)
    frame.to_parquet("t.parquet", row_group_size=70)
    frame.astype({"city": "category", "age": "Int16", "z": "float32"}).to_feather("t.arrow")
    save_mlp(9, 2)
    burnish(TRAIN)
    for copy in (
        "european.csv",
        "grouped.csv",
        "spaced.csv",
        "pointed.csv",
        "unicode.txt",
        "t.jsonl",
        "t.parquet",
        "t.arrow",
    ):
        burnish(f"train m.onnx --data {copy} --out copy.onnx")
        assert Path("copy.onnx").read_bytes() == Path("o.onnx").read_bytes(), copy


@pytest.mark.parametrize(
    ("cell", "advice"), [("forty", "correct it"), ("inf", "correct it"), ("$1,200", "plain numbers")]
)
def test_a_word_among_numbers_is_refused(cell, advice):
    frame = customers().astype({"age": object})
    frame.loc[10, "age"] = cell
    frame.to_csv("t.csv", index=False)
    save_mlp(5, 2)
    rejects(TRAIN, "('age'): line 12", cell, advice)


@pytest.mark.parametrize("form", ["${:,.0f}", "{:.0f}%", "2024-01-{:.0f}"])
def test_formatted_numbers_are_not_taken_for_categories(form):
    frame = customers()
    frame["income"] = (frame.income // 20_000 * 1000 + 1000).map(form.format)
    frame.to_csv("t.csv", index=False)
    save_mlp(5, 2)
    rejects(TRAIN, "('income'): line 2", "plain numbers", "--ignore-column")


def test_a_width_that_nothing_gives_is_refused_with_advice_that_works():
    frame = customers()
    frame.insert(0, "name", [f"person {number}" for number in range(len(frame))])
    frame.insert(0, "user_id", range(7, 7 + len(frame)))
    frame.to_csv("t.csv", index=False)
    save_mlp(9, 2)
    rejects(TRAIN, "float32[N,9]", "310 one-hot", "--ignore-column 'user_id,name'")
    rejects(f"{TRAIN} --ignore-column nam", "no column 'nam'")
    burnish(f"{TRAIN} --ignore-column user_id,name")
    assert list(answers("o.onnx --data t.csv")[0].items())[0] == ("user_id", 7)
    assert answers("o.onnx --data t.csv --ignore-column name")[2]["name"] == "person 2"


def test_numbers_may_stand_for_categories():
    pd.DataFrame({"ward": [10, 2, 7] * 30, "z": 0.5, "label": [0, 1, 0] * 30}).to_csv("t.csv", index=False)
    save_mlp(4, 2)
    burnish(f"{TRAIN} --category-column ward --epochs 40 --lr 0.02")
    assert recipe_of("o.onnx")["features"]["x"][0]["categories"] == ["2", "7", "10"]
    assert score("o.onnx --data t.csv")["metrics"]["accuracy"] == 1


@pytest.mark.parametrize("command", ["run m.onnx --out out.npz", "eval m.onnx", "predict m.onnx"])
def test_a_model_with_no_recipe_guesses_no_gap_and_no_category(command):
    save_mlp(2, 2)
    Path("t.csv").write_text("a,b,label\n1,2,0\n3,,1\n")
    rejects(f"{command} --data t.csv", "('b'): line 3 is empty", "train the model")
    Path("t.csv").write_text("a,b,label\n1,Oslo,0\n3,Lima,1\n")
    rejects(f"{command} --data t.csv", "('b'): line 2", "train the model")

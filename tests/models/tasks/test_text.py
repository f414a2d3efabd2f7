import csv
import io
import json

import numpy as np
import pytest

from dnmetis_orch import InputError
from dnmetis_orch.models.datasets.text.dataset import TextDataset

from support.exits import exit_status
from support.models import make_onnx
from support.zoo import REVIEWS, followed_by, run

GEARS = {"input_shape": "input_ids:2,-1;attention_mask:2,-1", "input_format": "ND"}
GATED = {"targets": {"f1": {"min": 0.8}}}
ECHO = """g (int64[n,l] input_ids, int64[n,l] token_type_ids, int32[n,l] attention_mask)
    => (int64[n,l] a, int64[n,l] b, int32[n,l] c) {
    a = Identity (input_ids) b = Identity (token_type_ids) c = Identity (attention_mask) }"""
EMBEDDING = """g (int64[n,l] input_ids, int64[n,l] attention_mask) => (float[n,l,1] y) {{
    last = Constant <value_ints = [2]> () shift = Constant <value_int = {}> ()
    one = Constant <value_int = 1> () padding = Sub (one, attention_mask)
    error = Mul ({}, shift) highest = ReduceMax <axes = [1]> (input_ids)
    in_context = Add (input_ids, highest) ids = Add (in_context, error)
    column = Unsqueeze (ids, last) y = Cast <to = 1> (column) }}"""


def on_acl(zoo, atc, batch=2, **keys):
    return run(zoo, "critic", REVIEWS, backend="acl", batch=batch, atc=atc, **keys)


def test_any_padding_gives_the_same_scores(zoo):
    static = {"input_shape": "input_ids:2,12;attention_mask:2,12"}
    for case in (
        run(zoo, "critic", REVIEWS),
        run(zoo, "critic", REVIEWS, batch=4),
        on_acl(zoo, static),
        on_acl(zoo, GEARS | {"dynamic_dims": [[4, 4], [8, 8], [16, 16]]}),
    ):
        assert (case.counts["top1"].hits, case.samples) == (16, 18)
        assert case.metrics["f1"] == pytest.approx(8 / 9)
        assert not any("truncated" in note for note in case.notes)


def test_truncation_is_counted_and_warned_of_where_the_model_forces_it(zoo):
    assert (
        "6 of 18 samples were truncated to 7 tokens"
        in run(zoo, "critic", REVIEWS | {"max_length": 7}).notes
    )
    forced = on_acl(zoo, GEARS | {"dynamic_dims": [[4, 4], [8, 8]]})
    expected = "warning: 4 of 18 samples were truncated to 8 tokens, the most that the model takes"
    assert any(note.startswith(expected) for note in forced.notes)


def test_a_gated_score_of_texts_that_the_model_cut_is_wrong_data(zoo):
    atc = GEARS | {"dynamic_dims": [[4, 4], [8, 8]]}
    assert on_acl(zoo, atc, **GATED).error.endswith("give the dataset max_length: 8")
    assert exit_status(zoo) == 2
    run(zoo, "critic", REVIEWS | {"max_length": 8}, backend="acl", batch=2, atc=atc, **GATED)
    assert exit_status(zoo) == 0


@pytest.mark.parametrize(("allow", "status"), [([], 2), (["padding"], 0)])
def test_padding_without_a_mask_must_be_meant(zoo, allow, status):
    graph = "g (int64[1,16] input_ids) => (float[1,16] y) { y = Cast <to = 1> (input_ids) }"
    make_onnx(zoo / "ids.onnx", graph)
    (zoo / "reviews.tsv").write_text("sentence\tlabel\nfast\t1\nthe fast\t2\n")
    case = run(zoo, "ids", REVIEWS, allow=allow, **GATED)
    assert exit_status(zoo) == status
    assert "2 of 2 samples were padded, and the model has no mask" in (case.error or case.notes[-1])


def test_a_tokenizer_of_another_language_is_wrong_data(zoo):
    (zoo / "reviews.tsv").write_text("sentence\tlabel\nsehr schnell\t1\nsehr langsam\t0\n")
    assert "does not know 4 of the 8 tokens" in run(zoo, "critic", REVIEWS, **GATED).error
    assert exit_status(zoo) == 2


def test_ids_past_the_models_table_are_wrong_data(zoo):
    tokenizer = json.loads((zoo / "tokenizer.json").read_text())
    tokenizer["model"]["vocab"]["schnell"] = rows = len(tokenizer["model"]["vocab"])
    (zoo / "tokenizer.json").write_text(json.dumps(tokenizer))
    assert run(zoo, "critic", REVIEWS, **GATED).status == "passed"
    (zoo / "reviews.tsv").write_text("sentence\tlabel\nslow\t0\nschnell\t1\n")
    with pytest.raises(InputError, match=f"gives row-2 the id {rows}, .* knows only {rows} tokens"):
        run(zoo, "critic", REVIEWS, **GATED)


def test_a_pair_gets_its_types_and_each_input_its_own_dtype(zoo):
    (zoo / "pairs.csv").write_text('a,b\nfast,"not slow"\nright,exact\n')
    make_onnx(zoo / "echo.onnx", ECHO)
    data = {"kind": "text", "path": "pairs.csv", "text": ["a", "b"], "tokenizer": "tokenizer.json"}
    run(zoo, "echo", data, batch=2, save_outputs={"path": "saved"})
    assert [np.load(zoo / f"saved/row-2_{each}.npy").ravel().tolist() for each in range(3)] == [
        [2, 10, 3, 12, 3, 0],
        [0, 0, 0, 1, 1, 0],
        [1, 1, 1, 1, 1, 0],
    ]


def echoed_ids(zoo, rows, **keys):
    (zoo / "pairs.csv").write_text(f"a,b\n{rows}\n")
    make_onnx(zoo / "echo.onnx", ECHO)
    data = {"kind": "text", "path": "pairs.csv", "text": ["a", "b"], "tokenizer": "tokenizer.json"}
    case = run(zoo, "echo", data | keys, batch=2, save_outputs={"path": "saved"})
    return case, np.load(zoo / "saved/row-1_0.npy").ravel().tolist()


def edit_tokenizer(zoo, **keys):
    path = zoo / "tokenizer.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | keys))


@pytest.mark.parametrize(
    ("strategy", "expected"),
    [
        ("LongestFirst", [2, 10, 10, 3, 12, 12, 3]),
        ("OnlyFirst", [2, 10, 3, 12, 12, 12, 3]),
        ("OnlySecond", [2, 10, 10, 10, 3, 12, 3]),
    ],
)
def test_a_pair_is_cut_where_its_tokenizer_says(zoo, strategy, expected):
    edit_tokenizer(zoo, truncation={"max_length": 7, "strategy": strategy, "stride": 0})
    assert echoed_ids(zoo, "right right right,exact exact exact")[1] == expected


def test_a_single_text_is_cut_whatever_its_tokenizer_says_of_pairs(zoo):
    edit_tokenizer(zoo, truncation={"max_length": 4, "strategy": "OnlySecond", "stride": 0})
    assert echoed_ids(zoo, "right right right,exact", text="a")[1] == [2, 10, 10, 3]


@pytest.mark.parametrize(
    ("name", "settings", "expected"),
    [
        ("tokenizer_config.json", {"pad_token": "[SEP]"}, [2, 10, 3, 3]),
        ("tokenizer_config.json", {"pad_token": None, "padding_side": "left"}, [0, 2, 10, 3]),
        ("special_tokens_map.json", {"pad_token": {"content": "[SEP]"}}, [2, 10, 3, 3]),
    ],
)
def test_padding_is_as_the_files_beside_the_tokenizer_say(zoo, name, settings, expected):
    """GPT-2's and Llama's classifiers find a text's end by the pad token, and not by the mask."""
    rows = "right,\nright exact,"
    before, _ = echoed_ids(zoo, rows, text="a")
    (zoo / name).write_text(json.dumps(settings))
    case, ids = echoed_ids(zoo, rows, text="a")
    assert ids == expected
    assert case.dataset_digest != before.dataset_digest


def test_the_side_to_cut_may_be_given_beside_the_tokenizer(zoo):
    (zoo / "tokenizer_config.json").write_text('{"truncation_side": "left"}')
    assert echoed_ids(zoo, "right exact,", text="a", max_length=3)[1] == [2, 12, 3]


def test_settings_that_change_nothing_keep_the_datasets_digest(zoo):
    before = run(zoo, "critic", REVIEWS)
    (zoo / "tokenizer_config.json").write_text('{"pad_token": "[PAD]", "padding_side": "right"}')
    assert run(zoo, "critic", REVIEWS).dataset_digest == before.dataset_digest


def test_a_guessed_pad_token_is_warned_of(zoo):
    path = zoo / "tokenizer.json"
    path.write_text(path.read_text().replace("[PAD]", "!"))
    assert not any("pad_token" in note for note in run(zoo, "critic", REVIEWS).notes)
    assert any("pad_token" in note for note in run(zoo, "critic", REVIEWS, batch=4).notes)


def test_f1_is_the_mean_over_classes(zoo):
    rows = ["fast\t1"] * 6 + ["slow\t0", "slow\t1", "fast\t0", "right\t0"]
    (zoo / "reviews.tsv").write_text("\n".join(["sentence\tlabel", *rows]))
    assert run(zoo, "critic", REVIEWS).metrics["f1"] == pytest.approx((2 / 5 + 12 / 15) / 2)


def test_a_model_that_swaps_its_classes_fails_and_shows_the_text(zoo):
    graph = "g (float[n,2] logits) => (float[n,2] y) { y = Neg (logits) }"
    case = run(zoo, followed_by(zoo, "critic", graph), REVIEWS, targets={"f1": {"min": 0.8}})
    assert case.status == "failed"
    assert {each.sample: each.text for each in case.worst_samples}["row-3"] == "slow"


@pytest.mark.parametrize("pool", ["mean", "first", "none"])
@pytest.mark.parametrize(("where", "status"), [("padding", "passed"), ("attention_mask", "failed")])
def test_an_embedding_is_compared_without_its_padding(zoo, pool, where, status):
    make_onnx(zoo / "right.onnx", EMBEDDING.format(0, where))
    make_onnx(zoo / "ours.onnx", EMBEDDING.format(5, where))
    data = {key: value for key, value in REVIEWS.items() if key != "label"}
    reference = {"model": "right.onnx", "pool": pool}
    assert run(zoo, "ours", data, batch=6, reference=reference).status == status


def as_table(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows([("Label", "Sentence"), *rows])
    return text.getvalue()


ROWS = [(1, 'fast, and "right"'), (0, "slow; 慢"), (1, '"exact" and stable')]


@pytest.mark.parametrize(
    ("name", "contents"),
    [
        ("a.csv", as_table(ROWS).encode("utf-8-sig")),
        ("a.csv", as_table(ROWS, delimiter=";").encode("gbk")),
        ("a.txt", as_table(ROWS, delimiter="\t").encode("utf-16")),
        ("a.tsv", "".join(f"{a}\t{b}\n" for a, b in [("label", "sentence"), *ROWS]).encode()),
        ("a.jsonl", "\n".join(json.dumps({"sentence": b, "label": a}) for a, b in ROWS).encode()),
    ],
    ids=["csv", "semicolons", "utf-16", "glue", "json lines"],
)
def test_tables_as_people_save_them(zoo, name, contents):
    (zoo / name).write_bytes(contents)
    spec = TextDataset.model_validate(REVIEWS | {"path": name}, context={"base": zoo.root})
    index = spec.index(zoo.root)
    assert [(a, b) for a, (b,) in zip(index.annotations, index.texts, strict=True)] == ROWS


@pytest.mark.parametrize(
    ("contents", "expected"),
    [
        ("text\tlabel\nfast\t1", "no header has the columns sentence, label"),
        ("sentence\tlabel\nfast\t1\nslow", "reviews.tsv:3: has 1 cells"),
        ("sentence\tlabel\nfast\tgood", "reviews.tsv:2:"),
        ("sentence\tlabel\n\t1", "reviews.tsv:2: has no text"),
        ("sentence\tlabel\n", "has no rows"),
    ],
)
def test_a_bad_table_is_named(zoo, contents, expected):
    (zoo / "reviews.tsv").write_text(contents)
    with pytest.raises(InputError, match=expected):
        run(zoo, "critic", REVIEWS)


def test_a_missing_gear_names_the_sample_and_the_inputs(zoo):
    for name in ("input_ids", "attention_mask"):
        for stem, length in (("short", 4), ("odd", 5)):
            np.save(zoo / f"{name}/{stem}.npy", np.ones((1, length), np.int64))
    data = {"kind": "tensors", "inputs": {n: n for n in ("input_ids", "attention_mask")}}
    atc = GEARS | {"input_shape": "input_ids:1,-1;attention_mask:1,-1", "dynamic_dims": "4,4;8,8"}
    error = run(zoo, "critic", data, backend="acl", atc=atc).error
    assert "odd" in error
    assert "input_ids" in error.split("gear")[0]
    assert exit_status(zoo) == 2


def test_a_quoted_cell_may_span_lines_but_stray_quotes_swallow_no_row(zoo):
    spec = TextDataset.model_validate(REVIEWS, context={"base": zoo.root})
    (zoo / "reviews.tsv").write_text(as_table([(1, "fast\nright"), (0, "slow")], delimiter="\t"))
    assert spec.index(zoo.root).texts == [("fast\nright",), ("slow",)]
    (zoo / "reviews.tsv").write_text('label\tsentence\n1\t"fast\n0\tslow"\n')
    assert spec.index(zoo.root).texts == [('"fast',), ('slow"',)]

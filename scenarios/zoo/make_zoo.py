"""Writes the zoo's toy models and data. Their weights are set by hand, so nothing is trained."""

import json
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import soundfile
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw

HERE = Path(__file__).parent
COLOURS = {1: "red", 3: "lime", 7: "blue"}  # by category id, which COCO's also skip
GOOD, BAD = "fast right stable exact", "slow wrong flaky broken"
NOTES = "ABCDEFG|"
TUNES = {"cab": "CAB FED", "beef": "BEEF", "face": "A FADED FACE", "egg": "BAD EGG"}
FRAME = 160  # 10 ms at 16 kHz


def path_for(name: str) -> Path:
    (HERE / name).parent.mkdir(parents=True, exist_ok=True)
    return HERE / name


def save_model(name: str, graph: str, **weights: ArrayLike) -> None:
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> {graph}')
    arrays = (np.asarray(each, np.float32) for each in weights.values())
    model.graph.initializer.extend(map(onnx.numpy_helper.from_array, arrays, weights))
    onnx.checker.check_model(model, full_check=True)
    onnx.save(model, path_for(f"models/{name}.onnx"))


def make_blocks() -> None:
    """Pictures of up to three coloured blocks, side by side, with boxes and masks."""
    random, images, objects = np.random.default_rng(0), [], []
    for number, (width, height) in enumerate([(192, 128), (120, 200), (150, 150), (240, 90)] * 2):
        image, mask = Image.new("RGB", (width, height)), Image.new("L", (width, height))
        for third, place in enumerate(random.permutation(3)[: 1 + number % 3].tolist()):
            left, top = third * width // 3 + 2, int(random.integers(height // 3))
            across, down = width // 3 - 4, int(random.integers(height // 3, height // 2))
            corners = left, top, left + across - 1, top + down - 1
            category, colour = list(COLOURS.items())[place]
            ImageDraw.Draw(image).rectangle(corners, colour)
            ImageDraw.Draw(mask).rectangle(corners, place + 1)
            box = [left, top, across, down]
            objects.append({"image_id": number, "category_id": category, "bbox": box})
        image.save(path_for(f"data/blocks/{number}.png"), optimize=True)
        mask.save(path_for(f"data/masks/{number}.png"), optimize=True)
        images.append(
            {"id": number, "file_name": f"{number}.png", "width": width, "height": height}
        )
    categories = [{"id": number, "name": name} for number, name in COLOURS.items()]
    instances = {"images": images, "annotations": objects, "categories": categories}
    path_for("data/instances.json").write_text(json.dumps(instances) + "\n")

    save_model(
        "finder",
        """finder (float[n,3,128,128] images) => (float[n,7,3] found) {
            lit = Round (images)
            columns = ReduceMax <axes = [2], keepdims = 0> (lit)
            rows = ReduceMax <axes = [3], keepdims = 0> (lit)
            second = Constant <value_ints = [1]> ()
            across = Unsqueeze (columns, second)
            down = Unsqueeze (rows, second)
            both = Concat <axis = 1> (across, down)
            sizes = ReduceL1 <axes = [3], keepdims = 0> (both)
            placed = Mul (both, places)
            moments = ReduceL1 <axes = [3], keepdims = 0> (placed)
            divisors = Max (sizes, one)
            centres = Div (moments, divisors)
            present = ReduceMax <axes = [1, 3], keepdims = 0> (both)
            in_a_row = Unsqueeze (present, second)
            scores = Mul (in_a_row, diagonal)
            found = Concat <axis = 1> (centres, sizes, scores)
        }""",
        places=np.arange(128) + 0.5,
        one=1,
        diagonal=0.9 * np.eye(3),
    )
    save_model(
        "painter",
        """painter (float[n,3,128,128] images) => (float[n,4,128,128] scores) {
            scores = Conv (images, mix, background)
        }""",
        mix=np.eye(4, 3, -1)[..., None, None],
        background=[0.5, 0, 0, 0],
    )


def make_reviews() -> None:
    """A bag of words, which "not" fools, and in which padding counts unless it is masked."""
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "the", "kernel", "is", "and", "not"]
    leanings = [[9, 0]] + [[0, 0]] * (len(words) - 1) + [[0, 1]] * 4 + [[1, 0]] * 4
    words += GOOD.split() + BAD.split()
    rows = ["sentence\tlabel", "the kernel is not fast\t0", "not broken\t1"]
    for label, kind in enumerate((BAD.split(), GOOD.split())):
        rows += [f"{word}\t{label}" for word in kind]
        rows += [f"The kernel is {' and '.join(kind[:count])}\t{label}" for count in (1, 2, 3, 4)]
    path_for("data/reviews.tsv").write_text("\n".join(rows) + "\n")
    tokenizer = {
        "version": "1.0",
        "added_tokens": [],
        "normalizer": {"type": "Lowercase"},
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", "sep": ["[SEP]", 3], "cls": ["[CLS]", 2]},
        "model": {
            "type": "WordPiece",
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
            "vocab": {word: number for number, word in enumerate(words)},
        },
    }
    path_for("data/tokenizer.json").write_text(json.dumps(tokenizer) + "\n")
    save_model(
        "critic",
        """critic (int64[n,length] input_ids, int64[n,length] attention_mask)
            => (float[n,2] logits) {
            each = Gather (leanings, input_ids)
            mask = Cast <to = 1> (attention_mask)
            last = Constant <value_ints = [2]> ()
            column = Unsqueeze (mask, last)
            counted = Mul (each, column)
            logits = ReduceL1 <axes = [1], keepdims = 0> (counted)
        }""",
        leanings=leanings,
    )


def make_tunes() -> None:
    """Each letter is a tone and a pause. The clips differ in rate and format, as real ones do."""
    pitches = {note: 400 * (number + 1) for number, note in enumerate(NOTES)}
    for (name, tune), rate in zip(TUNES.items(), (16_000, 8000, 16_000, 22_050), strict=True):
        seconds = np.arange(rate // 20) / rate
        tones = [
            np.sin(2 * np.pi * pitches[note] * seconds) * (seconds < 0.03) / 2
            for note in tune.replace(" ", "|")
        ]
        suffix = "wav" if rate == 8000 else "flac"
        soundfile.write(path_for(f"data/tunes/{name}.{suffix}"), np.concatenate(tones), rate)
    lines = (f"{name} {tune}\n" for name, tune in TUNES.items())
    path_for("data/tunes/transcripts.txt").write_text("".join(lines))
    path_for("data/notes.json").write_text(json.dumps(["<pad>", *NOTES]) + "\n")
    phases = 2 * np.pi * np.outer([0, *pitches.values()], np.arange(FRAME)) / 16_000
    save_model(
        "listener",
        f"""listener (float[n,length] audio) => (float[n,frames,9] logits) {{
            second = Constant <value_ints = [1]> ()
            mono = Unsqueeze (audio, second)
            real = Conv <strides = [{FRAME}]> (mono, cosines, blank)
            imaginary = Conv <strides = [{FRAME}]> (mono, sines)
            reals = Mul (real, real)
            imaginaries = Mul (imaginary, imaginary)
            power = Add (reals, imaginaries)
            logits = Transpose <perm = [0, 2, 1]> (power)
        }}""",
        cosines=(np.cos(phases) * (np.arange(9) > 0)[:, None])[:, None],
        sines=np.sin(phases)[:, None],
        blank=[20] + [0] * 8,
    )


if __name__ == "__main__":
    make_blocks()
    make_reviews()
    make_tunes()

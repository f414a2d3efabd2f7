import numpy as np
import pytest
import soundfile

from dnmetis_orch import InputError
from dnmetis_orch.metrics.ctc import CtcDecoder

from support.zoo import TUNES, followed_by, run


def listen(zoo, model="listener", data=TUNES, **keys):
    return run(zoo, model, data, **{"decode": {"ctc": "notes.json"}, **keys})


def errors(case):
    return [(case.counts[name].hits, case.counts[name].total) for name in ("wer", "cer")]


def test_clips_of_any_rate_are_heard_and_none_is_padded_unasked(zoo):
    sound, rate = soundfile.read(zoo / "tunes/cab.flac")
    soundfile.write(zoo / "tunes/cab.flac", np.stack([2 * sound, 0 * sound], axis=1), rate)
    for batch in (1, 2):
        case = listen(zoo, batch=batch)
        assert errors(case) == [(0, 8), (0, 30)]
        assert not any("clips were padded" in note for note in case.notes)


def test_the_wrong_rate_fails(zoo):
    case = listen(zoo, data=TUNES | {"rate": 8000}, targets={"wer": {"max": "50%"}})
    assert case.status == "failed"


def test_edits_are_counted_over_the_whole_set(zoo):
    path = zoo / "tunes/transcripts.txt"
    path.write_text(path.read_text().replace("CAB FED", "CAB FEED").replace("A FADED", "FADED"))
    case = listen(zoo, targets={"wer": {"max": "25%"}})
    assert errors(case) == [(2, 7), (3, 29)]
    assert (case.status, case.targets[0].message) == ("failed", "2/7, 1 over")
    assert case.worst_samples[0].why == 'heard "A FADED FACE" for "FADED FACE"'


def test_padding_is_warned_of_and_a_clip_is_never_cut(zoo):
    case = listen(zoo, backend="acl", batch=2, atc={"input_shape": "audio:2,12800"})
    assert errors(case) == [(0, 8), (0, 30)]
    assert any(note.startswith("warning: 4 of 4 clips were padded") for note in case.notes)
    short = listen(zoo, backend="acl", atc={"input_shape": "audio:1,6400"})
    assert (
        "face.flac: has 9600 samples at 16000 Hz, but the model takes at most 6400" in short.error
    )


@pytest.mark.parametrize("operation", ["Sub (logits, logits)", "Acos (logits)"])
def test_a_model_that_hears_nothing_fails_any_target(zoo, operation):
    graph = f"g (float[n,frames,9] logits) => (float[n,frames,9] y) {{ y = {operation} }}"
    case = listen(zoo, followed_by(zoo, "listener", graph), targets={"wer": {"max": 1}})
    assert case.status == "failed"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("v.json", '{"A": 1, "<pad>": 0, "|": 2}'),
        ("v.json", '["<blank>", "A", "|"]'),
        ("v.txt", "<blk>\r\nA\r\n<space>\r\n"),
        ("v.txt", "A 1\n<eps> 0\n\u2581 2\n"),
    ],
)
def test_repeats_merge_unless_a_blank_parts_them(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    frames = np.eye(3)[[0, 1, 1, 0, 1, 2, 2, 1, 0, 1]]
    decoder = CtcDecoder(tmp_path / name, None)
    assert (decoder(frames, 1), decoder(frames, 0.8)) == ("AA AA", "AA A")


def test_another_models_vocabulary_is_refused(zoo):
    (zoo / "notes.json").write_text('["<pad>", "A", "B"]')
    assert "makes 3 classes, but the output has the shape" in listen(zoo).error


@pytest.mark.parametrize(
    ("name", "contents", "expected"),
    [
        (
            "transcripts.txt",
            "cab CAB\ngone BEEF",
            'transcripts.txt:2: the dataset has no clip "gone"',
        ),
        ("transcripts.txt", "cab CAB\ncab FED", "already has another transcript"),
        ("transcripts.txt", "cab\n", "has no text"),
        ("beef.wav", "not a sound", "beef.wav: not a readable WAV or FLAC"),
    ],
)
def test_a_bad_file_is_named(zoo, name, contents, expected):
    (zoo / "tunes" / name).write_text(contents)
    with pytest.raises(InputError, match=expected):
        listen(zoo)

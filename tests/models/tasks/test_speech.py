import json

import numpy as np
import pytest
import soundfile

from dnmetis_orch import InputError
from dnmetis_orch.models.metrics.ctc import CtcDecoder
from dnmetis_orch.models.metrics.words import as_characters, as_words

from support.exits import exit_status
from support.zoo import TUNES, followed_by, run

PERFECT = {"wer": {"max": 0}, "cer": {"max": 0}}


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
    assert "to the dataset's rate of 8000, which must be the model's" in case.targets[0].message


def test_edits_are_counted_over_the_whole_set(zoo):
    path = zoo / "tunes/transcripts.txt"
    path.write_text(path.read_text().replace("CAB FED", "CAB FEED").replace("A FADED", "FADED"))
    case = listen(zoo, targets={"wer": {"max": "25%"}})
    assert errors(case) == [(2, 7), (3, 29)]
    assert case.status == "failed"
    assert case.targets[0].message.startswith("2/7, 1 over")
    assert case.worst_samples[0].why == 'heard "A FADED FACE" for "FADED FACE"'


@pytest.mark.parametrize(
    ("keys", "status"),
    [({"targets": PERFECT}, 2), ({"targets": PERFECT, "allow": ["padding"]}, 0), ({}, 0)],
    ids=["gated", "allowed", "not gated"],
)
def test_padding_without_a_mask_must_be_meant(zoo, keys, status):
    case = listen(zoo, backend="acl", batch=2, atc={"input_shape": "audio:2,12800"}, **keys)
    assert exit_status(zoo) == status
    assert errors(case) == [(0, 8), (0, 30)]
    assert "4 of 4 clips were padded" in (case.error or case.notes[0])


def test_a_clip_is_never_cut(zoo):
    short = listen(zoo, backend="acl", atc={"input_shape": "audio:1,6400"})
    assert exit_status(zoo) == 2
    assert (
        "face.flac: has 9600 samples at 16000 Hz, but the model takes at most 6400" in short.error
    )


@pytest.mark.parametrize("operation", ["Sub (logits, logits)", "Acos (logits)"])
def test_a_model_that_hears_nothing_fails_any_target(zoo, operation):
    graph = f"g (float[n,frames,9] logits) => (float[n,frames,9] y) {{ y = {operation} }}"
    case = listen(zoo, followed_by(zoo, "listener", graph), targets={"wer": {"max": 0.99}})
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
    assert exit_status(zoo) == 2


def retyped(zoo, change):
    path = zoo / "tunes/transcripts.txt"
    lines = (line.split(maxsplit=1) for line in path.read_text().splitlines())
    path.write_text("\n".join(f"{name} {change(text)}" for name, text in lines))


@pytest.mark.parametrize(("keys", "status"), [({}, 2), ({"allow": ["unspellable"]}, 1)])
def test_transcripts_that_the_vocabulary_cannot_spell_are_wrong_data(zoo, keys, status):
    retyped(zoo, str.lower)
    case = listen(zoo, targets=PERFECT, **keys)
    assert exit_status(zoo) == status
    assert "the vocabulary cannot spell 26 characters" in (case.error or case.notes[0])


def in_chinese(zoo, change):
    """The notes become Chinese characters, and the model hears no spaces."""
    chinese = str.maketrans("ABCDEFG", "今天气很好的啊")
    ids = json.loads((zoo / "notes.json").read_text())
    tokens = ["" if token == "|" else token.translate(chinese) for token in ids]
    (zoo / "notes.json").write_text(json.dumps(tokens))
    retyped(zoo, lambda text: change(text).translate(chinese))
    return listen(zoo, targets=PERFECT)


@pytest.mark.parametrize("change", [str, " ".join], ids=["words", "characters"])
def test_spaces_between_chinese_words_are_no_errors(zoo, change):
    assert errors(in_chinese(zoo, change)) == [(0, 26), (0, 26)]
    assert exit_status(zoo) == 0


def test_a_wrong_chinese_character_is_one_error(zoo):
    case = in_chinese(zoo, lambda text: text.replace("FACE", "FADE"))
    assert errors(case) == [(1, 26), (1, 26)]
    assert exit_status(zoo) == 1


@pytest.mark.parametrize(
    ("text", "characters", "words"),
    [
        ("我 用 my phone 了", "我用my phone了", "我 用 my phone 了"),
        ("今日 は", "今日は", "今 日 は"),
        ("오늘 날씨", "오늘 날씨", "오늘 날씨"),
    ],
)
def test_spaces_count_only_in_scripts_that_write_them(text, characters, words):
    assert as_characters(text) == characters
    assert as_words(text) == words


def test_clips_without_a_transcript_must_be_meant(zoo):
    (zoo / "tunes/transcripts.txt").write_text("cab CAB FED")
    with pytest.raises(InputError, match=r"leaves out 3 clips: .* d samples: 1$"):
        listen(zoo, targets=PERFECT)
    assert listen(zoo, data=TUNES | {"samples": 1}, targets=PERFECT).status == "passed"


def test_a_clip_with_a_nan_is_wrong_data(zoo):
    soundfile.write(zoo / "tunes/beef.wav", np.full(1600, np.nan), 16000, "FLOAT")
    assert "beef.wav: holds a NaN or an infinity" in listen(zoo, targets=PERFECT).error
    assert exit_status(zoo) == 2


@pytest.mark.parametrize(
    ("keys", "comment"),
    [
        ({"format": "NIST"}, ""),  # as TIMIT's .WAV files are
        ({"format": "RF64"}, ""),
        ({"format": "WAVEX", "subtype": "PCM_24"}, ""),
        ({"endian": "BIG"}, ""),
        ({"subtype": "GSM610"}, ""),  # in which libsndfile cannot seek
        ({}, "more than libsndfile's log holds " * 20),
    ],
    ids=["NIST", "RF64", "WAVEX", "RIFX", "GSM", "tagged"],
)
def test_each_kind_of_wav_is_read_unless_it_is_cut_short(zoo, keys, comment):
    sound, rate = soundfile.read(zoo / "tunes/cab.flac", always_2d=True)
    data = {"kind": "audio", "path": "one"}
    with soundfile.SoundFile(clip := zoo / "one/cab.wav", "w", rate, 1, **keys) as file:
        if comment:
            file.title = file.artist = file.album = file.comment = comment
        file.write(sound[:, 0])
    assert listen(zoo, data=data).status == "passed"
    clip.write_bytes(clip.read_bytes()[:-500])
    with pytest.raises(InputError, match=r"cab\.wav: is cut short"):
        listen(zoo, data=data)


def test_clips_that_were_written_to_a_pipe_state_no_length(zoo):
    wav, flac = (bytearray((zoo / "tunes" / n).read_bytes()) for n in ("beef.wav", "cab.flac"))
    at = wav.index(b"data") + 4
    wav[4:8] = wav[at : at + 4] = b"\xff" * 4
    (zoo / "tunes/beef.wav").write_bytes(wav)
    assert listen(zoo, targets=PERFECT).status == "passed"
    flac[22:26] = bytes(4)
    (zoo / "tunes/cab.flac").write_bytes(flac)
    with pytest.raises(InputError, match=r"cab\.flac: does not state its length"):
        listen(zoo)


def test_masked_tokens_are_valid_unless_a_frame_has_no_other(tmp_path):
    (tmp_path / "v.json").write_text('["<blank>", "A", "B"]')
    frames = np.where(np.eye(3)[[1, 0, 2]], 0, -np.inf)
    assert CtcDecoder(tmp_path / "v.json", None)(frames, 1) == "AB"
    frames[1] = -np.inf
    assert CtcDecoder(tmp_path / "v.json", None)(frames, 1) == ""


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

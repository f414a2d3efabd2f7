"""The clips of a folder, and their transcripts."""

from pathlib import Path

from dnmetis_orch.base.errors import InputError, some
from dnmetis_orch.base.files.digests import digest_of
from dnmetis_orch.models.datasets.audio.headers import stated_sound
from dnmetis_orch.models.datasets.audio.keys import AudioKeys
from dnmetis_orch.models.datasets.audio.transcripts import read_transcripts, transcript_files
from dnmetis_orch.models.datasets.dataset import files_under
from dnmetis_orch.models.datasets.named_lines import words_in
from dnmetis_orch.models.datasets.sample_files import finder, hashes_of
from dnmetis_orch.models.datasets.samples import Index
from dnmetis_orch.models.datasets.splits import read_split
from dnmetis_orch.models.extras import require_tasks

MOST_SECONDS = 3600
_NO_LENGTH = 2**63 - 1  # libsndfile's frames, of a FLAC that was written to a pipe


def clips_under(root: Path) -> list[str]:
    return [name for name in files_under(root) if name.lower().endswith((".wav", ".flac"))]


def _check_header(path: Path) -> None:
    import soundfile

    try:
        with path.open("rb") as file:
            header, sound = soundfile.info(file), stated_sound(file)
    except soundfile.LibsndfileError as error:
        raise InputError(f"{path}: not a readable WAV or FLAC ({error.error_string})") from None
    if sound:
        start, stated = sound
        if (found := path.stat().st_size - start) < stated:
            raise InputError(
                f"{path}: is cut short, with {found} of the {stated} bytes of sound that its "
                "header states; copy it again"
            )
    if header.frames == _NO_LENGTH:
        raise InputError(f"{path}: does not state its length; encode it to a file, not to a pipe")
    if not 0 < (seconds := header.duration) <= MOST_SECONDS:
        raise InputError(f"{path}: lasts {seconds:g} s; a clip may last up to {MOST_SECONDS} s")


def index_audio(spec: AudioKeys, base: Path) -> Index:
    require_tasks("an audio dataset", "soundfile", "soxr")
    if not spec.path.is_dir():
        raise InputError(f"{spec.path}: no such folder of clips")
    if not (clips := clips_under(spec.path)):
        raise InputError(f"{spec.path}: holds no .wav or .flac files")
    find = finder(spec.path, clips, by_stem=True)
    said: dict[str, str] = {}
    notes: list[str] = []
    left_out = []
    if split := read_split(spec, base, find, spec.path):
        clips, find, notes = sorted(split.samples), split.narrowed(find), split.notes
    if files := transcript_files(spec, base):
        most_words = max(map(words_in, clips)) + words_in(str(spec.path)) - 1
        said, guesses = read_transcripts(files, spec, find, most_words)
        notes += guesses
        if split:
            split.require_all_in(said, "transcript")
        if unlisted := [clip for clip in clips if clip not in said]:
            listing = files[0] if len(files) == 1 else spec.path
            left_out.append(f"{listing} leaves out {len(unlisted)} clips: {some(unlisted, 2)}")
        clips = sorted(said)
    names = clips[: spec.limit]
    for name in names:
        _check_header(spec.path / name)
    hashes = hashes_of(spec.path, names, spec.limit)
    transcripts = [said[name] for name in names] if said else None
    return Index(
        names,
        transcripts,
        digest_of([hashes, transcripts, spec.rate, spec.normalize, spec.inputs]),
        names_are_files=True,
        notes=notes,
        left_out=left_out,
        file_digests={"clips": hashes},
        before_limit=len(clips),
    )

"""The only writer to a tree of vendors. The caller holds the tree's lock.

A vendor changes by one swap, with an intent written before it and the record after it, so a run
that dies anywhere leaves each vendor wholly old or wholly new, and the books can tell which.
"""

import os
import stat
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from dnmetis_orch.base.digests import seed_hashes
from dnmetis_orch.base.files import (
    make_directory,
    read_if_present,
    remove_tree,
    unique_name,
    writable,
    write_atomically,
)
from dnmetis_orch.opp.books import Books, Record, encode, inode_of
from dnmetis_orch.opp.config_ini import is_unambiguous
from dnmetis_orch.opp.contents import Contents, File, Link, read_entry
from dnmetis_orch.opp.plan import NEW_SLOT, Install, Rebook, Step, Withdraw, WriteConfig
from dnmetis_orch.opp.swap import aside, move, swap
from dnmetis_orch.opp.tree import SET_ENV, parents_of


def open_books(books: Books) -> None:
    make_directory(books.tree)
    shared = stat.S_IMODE(books.tree.stat().st_mode) & 0o022  # as open to writers as the tree is
    for folder in (books.folder, books.records, books.slots, books.drifted):
        make_directory(folder, 0o755 | shared)
        status = folder.stat()
        # One of Huawei's installers makes all of vendors/ read-only, these folders included.
        if status.st_mode & 0o755 != 0o755 and status.st_uid == os.geteuid():
            folder.chmod(status.st_mode | 0o755)


def tidy(books: Books) -> None:
    """Finishes or undoes whatever was interrupted, and drops trees that nobody needs."""
    for vendor in books.vendors(".next"):
        intent = books.intent(vendor)
        assert intent is not None
        live, slot = books.tree / vendor, books.slots / intent.slot
        happened = books.has_happened(vendor, intent)
        if os.path.lexists(aside(slot)) and happened:
            aside(slot).rename(slot)
        elif os.path.lexists(aside(slot)):
            with writable(books.tree):
                remove_tree(live)  # only ever the rest of a tree that was being copied aside
            move(aside(slot), live)
        if happened:
            _commit(books, vendor, intent.record)
        else:
            books.intent_path(vendor).unlink()
    for leftover in books.leftovers():
        with suppress(PermissionError):  # another user's files: inert here, and theirs to remove
            remove_tree(leftover)


def _commit(books: Books, vendor: str, record: Record) -> None:
    # A rename needs no free space, so a full disk cannot part a swap from its record.
    if record.claims:
        books.intent_path(vendor).replace(books.record_path(vendor))
    else:
        books.record_path(vendor).unlink(missing_ok=True)
        books.intent_path(vendor).unlink()


def _transact(books: Books, vendor: str, record: Record, slot: Path, *, drifted: bool) -> None:
    intent = encode(record, inode=inode_of(slot), slot=slot.name)
    write_atomically(books.intent_path(vendor), intent, via=books.slots, durable=True)
    if drifted:
        remove_tree(books.drifted / vendor)
    swap(books.tree / vendor, slot)
    _commit(books, vendor, record)
    if drifted:
        move(slot, books.drifted / vendor)


def _write_file(path: str, file: File) -> os.stat_result:
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL)
    try:
        unwritten = memoryview(file.data)
        while unwritten:
            unwritten = unwritten[os.write(descriptor, unwritten) :]
        os.fchmod(descriptor, 0o755 if file.executable else 0o644)
        return os.fstat(descriptor)
    except OSError as error:
        error.filename = path
        raise
    finally:
        os.close(descriptor)


def _stage(step: Install, slot: Path, folder_mode: int) -> None:
    live = step.tree / step.package.vendor
    ours: Contents = step.package.take_contents()
    if step.script is not None:
        ours[SET_ENV] = File(step.script, executable=True)
    contents = {name: ours[name] if name in ours else read_entry(live, name) for name in step.files}
    empty = {name for name, entry in contents.items() if entry is None}
    for name in sorted({"", *empty, *parents_of(step.files)}):
        os.mkdir(slot / name)
        os.chmod(slot / name, folder_mode)
    written = []
    for name, entry in contents.items():
        if isinstance(entry, Link):
            os.symlink(entry.target, f"{slot}/{name}")
        elif entry is not None:
            status = _write_file(f"{slot}/{name}", entry)
            if name in ours:
                written.append((status, step.files[name]))
    seed_hashes(str(live), written)


def _install(books: Books, step: Install) -> None:
    slot = books.slots / unique_name()
    _stage(step, slot, stat.S_IMODE(books.slots.stat().st_mode) & ~0o002)
    claims = [
        replace(c, displaced=slot.name) if c.displaced == NEW_SLOT else c
        for c in step.record.claims
    ]
    _transact(books, step.package.vendor, Record(claims), slot, drifted=step.drifted)


def _write_config(books: Books, contents: bytes | None) -> None:
    path = books.tree / "config.ini"
    old = read_if_present(path)
    if old and not is_unambiguous(old):  # its comments cannot stay, but are not ours to destroy
        write_atomically(books.folder / "config.ini.before", old, via=books.slots)
    with writable(books.tree):
        if contents is None:
            path.unlink(missing_ok=True)
        else:
            mode = 0o644 | books.folder.stat().st_mode & 0o020
            write_atomically(path, contents, mode, via=books.slots, durable=True)


def perform(step: Step) -> None:
    books = Books(step.tree)
    if isinstance(step, Install):
        _install(books, step)
    elif isinstance(step, Withdraw):
        _transact(
            books,
            step.vendor,
            step.record,
            books.slots / (step.restore or unique_name()),
            drifted=step.drifted,
        )
    elif isinstance(step, WriteConfig):
        _write_config(books, step.contents)
    elif isinstance(step, Rebook) and step.record.claims:
        write_atomically(
            books.record_path(step.vendor), encode(step.record), via=books.slots, durable=True
        )
    elif isinstance(step, Rebook):
        books.record_path(step.vendor).unlink()

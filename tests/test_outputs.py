"""Every write is atomic, and nothing is replaced without `--overwrite`."""

import itertools
import os
import pickle
import resource
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from gramdsl.atomic import write_output_file
from gramdsl.errors import InputError
from gramdsl.storage.directory import STAGING_DIRECTORY, lock_directory, recover_directory
from gramdsl.storage.manifest import write_generated_files
from gramdsl.wording import format_option
from support import read_directory

OLD_FILES = {"same.txt": b"same", "changed.txt": b"old", "stale/file.txt": b"stale"}
NEW_FILES = {"same.txt": b"same", "changed.txt": b"new", "added/file.txt": b"added"}


def run_command(*arguments, **options):
    command = [sys.executable, "-m", "gramdsl", *arguments]
    return subprocess.run(command, stderr=subprocess.PIPE, text=True, **options)


def write_directory(directory, files):
    with lock_directory(directory):
        write_generated_files(directory, files)


def read_relative_files(directory):
    files = {
        path.relative_to(directory).as_posix(): content for path, content in read_directory(directory).items()
    }
    return {name: content for name, content in files.items() if not name.startswith(".")}


def test_a_kill_at_any_point_leaves_the_old_files_or_the_new(tmp_path, monkeypatch):
    """A copy of the directory before each system call is what a kill at that moment would leave."""
    directory, indices = tmp_path / "output", itertools.count()
    write_directory(directory, OLD_FILES)

    def copy_before(function):
        def call(*arguments, **options):
            shutil.copytree(directory, tmp_path / f"killed-{next(indices)}")
            return function(*arguments, **options)

        return call

    with monkeypatch.context() as patch:
        for name in "fsync", "rename", "replace", "unlink":
            patch.setattr(os, name, copy_before(getattr(os, name)))
        write_directory(directory, NEW_FILES)

    outcomes = []
    for killed in tmp_path.glob("killed-*"):
        recover_directory(killed)
        outcomes.append([OLD_FILES, NEW_FILES].index(read_relative_files(killed)))
        write_directory(killed, {"next.txt": b"next"})
        assert sorted(path.name for path in killed.iterdir()) == [".gramdsl-report.json", "next.txt"]
    assert set(outcomes) == {0, 1}


@pytest.mark.parametrize("successful_writes", range(5))
def test_a_full_disk_leaves_the_old_files(tmp_path, monkeypatch, successful_writes):
    write_directory(tmp_path, OLD_FILES)
    indices = itertools.count()

    def fail_when_full(descriptor):
        if next(indices) >= successful_writes:
            raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", fail_when_full)
    with pytest.raises(InputError, match="No space left"):
        write_directory(tmp_path, NEW_FILES)
    assert read_relative_files(tmp_path) == OLD_FILES


def test_a_journal_changes_nothing_outside_its_directory(tmp_path):
    staging = tmp_path / "run" / STAGING_DIRECTORY
    staging.mkdir(parents=True)
    (staging / "0.partial").write_text("planted")
    (staging / "journal.json").write_text('{"created": {"../outside.txt": "0.partial"}, "deleted": {}}')

    with lock_directory(tmp_path / "run"):
        pass
    assert read_directory(tmp_path) == {}


def test_overwriting_a_file_keeps_its_link_and_permissions(tmp_path):
    target, link = tmp_path / "target.txt", tmp_path / "link.txt"
    target.touch(0o600)
    link.symlink_to(target)

    with pytest.raises(InputError, match="overwrite=True"):
        write_output_file(link, b"new", overwrite=False)
    write_output_file(link, b"new", overwrite=True)
    assert (link.is_symlink(), target.read_bytes(), stat.S_IMODE(target.stat().st_mode)) == (
        True,
        b"new",
        0o600,
    )


def test_a_file_that_appears_during_a_write_is_not_replaced(tmp_path, monkeypatch):
    path = tmp_path / "file.txt"
    monkeypatch.setattr(os, "fsync", lambda descriptor: path.write_text("other"))

    with pytest.raises(InputError, match="already exists"):
        write_output_file(path, b"new", overwrite=False)
    assert read_directory(tmp_path) == {path: b"other"}


def test_a_file_size_limit_leaves_the_old_file(tmp_path):
    (tmp_path / "data.txt").write_text("abc\nab\n" * 1000)
    (tmp_path / "copy.txt").write_text("old")
    before = read_directory(tmp_path)

    result = run_command(
        *("data", "data.txt", "--write", "copy.txt", "--overwrite"),
        cwd=tmp_path,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (512, 512)),
    )
    assert (result.returncode, read_directory(tmp_path)) == (2, before)
    assert "cannot write copy.txt" in result.stderr


def test_a_picture_is_replaced_only_with_overwrite(gramdsl):
    Path("g.gram").write_text('grammar G { S -> "a" }')
    Path("tree.svg").write_text("mine")
    arguments = "parse", "g.gram", "a", "--picture", "tree.svg"

    assert "give --overwrite" in gramdsl(*arguments).err
    assert Path("tree.svg").read_text() == "mine"
    assert gramdsl(*arguments, "--overwrite").status == 0
    assert "<svg" in Path("tree.svg").read_text()


def test_a_report_needs_overwrite_to_replace_a_curve_and_never_shares_a_directory(gramdsl):
    Path("data.txt").write_text("ab\nabb\nb\n")
    gramdsl("learn", "data.txt", "--family", "ngram", "--out", "run")
    write_directory(Path("curve"), {"curve.csv": b"size"})
    before = read_directory("curve")

    assert "give --overwrite" in gramdsl("report", "run", "--out", "curve").err
    with lock_directory(Path("curve")):
        assert "another process holds" in gramdsl("report", "run", "--out", "curve", "--overwrite").err
    assert read_directory("curve") == before
    assert gramdsl("report", "run", "--out", "curve", "--overwrite").status == 0
    assert not Path("curve/curve.csv").exists()


def test_a_closed_stdout_gives_a_message():
    result = run_command("plugins", preexec_fn=lambda: os.close(1))
    assert (result.returncode, result.stderr.splitlines()[0]) == (2, "error: standard output is closed")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="it needs /dev/full")
def test_a_full_stdout_gives_a_message():
    with Path("/dev/full").open("w") as full_device:
        result = run_command("plugins", stdout=full_device)
    assert result.returncode == 2
    assert result.stderr == "error: cannot write to standard output: No space left on device\n"


def test_an_ascii_locale_reads_a_file_with_another_name(tmp_path):
    (tmp_path / "ré.txt").write_text("éa\n", encoding="utf-8")
    (tmp_path / "song.gram").write_text('data d = "ré.txt"', encoding="utf-8")
    environment = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0"}

    result = run_command(
        "data", "song.gram", "--write", "-", cwd=tmp_path, env=environment, stdout=subprocess.PIPE
    )
    assert result.stdout == "éa\n"


def test_an_error_keeps_both_wordings_when_wrapped_and_pickled():
    cause = InputError("no labels", hint=t"give {format_option('reader', 'table(by: "it\'s --steps")')}")
    error = pickle.loads(pickle.dumps(InputError(t"on birds, {cause.message}", hint=t"{cause.hint}.")))

    assert error.hint == """give gramdsl.Data(..., reader='table(by: "it\\'s --steps")')."""
    assert error.render(for_command_line=True).splitlines() == [
        "error: on birds, no labels",
        """  hint: give --reader 'table(by: "it'"'"'s --steps")'.""",
    ]

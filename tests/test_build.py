import json
import os
import subprocess
import tarfile
from pathlib import Path

import pytest

from flushcheck.postgres.waiting import wait_until

PATCH = "--- a/src/backend/two.c\n+++ b/src/backend/two.c\n@@ -1 +1 @@\n-two\n+{}\n"


@pytest.fixture
def build(flushcheck):
    def built(*arguments):
        done = flushcheck("build", "--json", *arguments)
        assert done.returncode == 0, done.stderr
        return {side: Path(prefix) for side, prefix in json.loads(done.stdout).items()}

    return built


def last_line(prefix):
    return (prefix / "all").read_text().splitlines()[-1]


def snapshot(folder):
    return {path: path.stat().st_mtime_ns for path in [folder, *folder.rglob("*")]}


def test_a_changed_patch_recompiles_only_what_it_touches(build, toy_source, tmp_path):
    before = snapshot(toy_source)
    for text in ("v1", "v2", "v1"):
        (tmp_path / "p.patch").write_text(PATCH.format(text))
        prefixes = build("--source", toy_source, "--patch", "p.patch")
        assert (last_line(prefixes["base"]), last_line(prefixes["candidate"])) == ("two", text)
    compiled = (tmp_path / "compiled").read_text().split()
    assert sorted(compiled) == ["src/backend/one.c", *["src/backend/two.c"] * 3]
    assert snapshot(toy_source) == before


def test_the_cache_goes_by_content_whatever_form_the_source_has(build, toy_source, tmp_path):
    with tarfile.open(tmp_path / "source.tar.gz", "w:gz") as archive:
        archive.add(toy_source, "postgresql")
    (toy_source / "src/backend/two.o").write_text("the user's stale build\n")
    base = build("--source", toy_source, "--no-patch")["base"]
    assert build("--source", "source.tar.gz", "--no-patch")["base"] == base

    git = ["git", "-C", toy_source, "-c", "user.name=t", "-c", "user.email=t@example.org"]
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "one"]):
        subprocess.run([*git, *arguments], check=True)
    (toy_source / "src/backend/two.c").write_text("edited\n")
    subprocess.run([*git, "commit", "-qam", "two"], check=True)
    before = snapshot(toy_source)
    refs = build("--source", toy_source, "--base", "HEAD~1", "--candidate", "HEAD")
    assert (refs["base"], last_line(refs["candidate"])) == (base, "edited")
    assert build("--source", toy_source, "--no-patch")["base"] == refs["candidate"]
    assert snapshot(toy_source) == before


def test_concurrent_builds_of_different_patches_get_their_own(command, toy_source, tmp_path):
    running = {}
    for text in ("a", "b", "c"):
        (tmp_path / text).write_text(PATCH.format(text))
        words = [command, "build", "--json", "--source", toy_source, "--patch", tmp_path / text]
        running[text] = subprocess.Popen(words, stdout=subprocess.PIPE)
    for text, process in running.items():
        assert last_line(Path(json.loads(process.communicate()[0])["candidate"])) == text


def test_a_half_written_object_file_is_not_reused(build, command, toy_source, tmp_path):
    os.mkfifo(tmp_path / "pause")
    with subprocess.Popen([command, "build", "--source", toy_source, "--no-patch"]) as process:
        assert wait_until(lambda: list((tmp_path / "cache/work").rglob("one.o")), 60)
        process.kill()
    (tmp_path / "pause").unlink()
    prefix = build("--source", toy_source, "--no-patch")["base"]
    assert len((prefix / "all").read_text().splitlines()) == 31


def test_a_compile_error_is_shown_and_spoils_nothing(flushcheck, faulty_patch, tmp_path):
    (tmp_path / "bad.patch").write_text(faulty_patch.read_text().replace("tts_tid", "no_such"))
    done = flushcheck("build", "--patch", "bad.patch")
    assert done.returncode == 2
    assert "execReplication.c" in done.stderr
    assert "no_such" in done.stderr
    assert flushcheck("build", "--patch", faulty_patch).returncode == 0

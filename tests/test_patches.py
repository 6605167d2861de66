import gzip
import hashlib
from email.message import EmailMessage

import pytest

from flushcheck.errors import PatchError
from flushcheck.postgres import patches, subject
from flushcheck.postgres.sides import may_change_the_sender

DIFF = """\
diff --git a/src/backend/one.c b/src/backend/one.c
--- a/src/backend/one.c
+++ b/src/backend/one.c
@@ -1,3 +1,3 @@
 line 1
-line 2
+a = "é";
 line 3
@@ -20,3 +20,3 @@
 line 20
-line 21
+changed
 line 22
"""
FOLLOW_UP = """\
--- a/src/backend/one.c
+++ b/src/backend/one.c
@@ -20,3 +20,3 @@
 line 20
-changed
+changed again
 line 22
"""


def format_patch(diff):
    head = f"From {'0' * 40} Mon Sep 17 00:00:00 2001\nFrom: A <a@example.org>\nSubject: x\n\n"
    return f"{head}Why.\n---\n one.c | 4 ++--\n\n{diff}-- \n2.39.5\n\n"


def mail(attachment=None, encoding="quoted-printable"):
    message = EmailMessage()
    message["Subject"] = "a patch"
    message.set_content("Hi,\n\nsee here.\n" + ("" if attachment else DIFF), cte=encoding)
    message.add_alternative(f"<pre>\n{DIFF}</pre>", subtype="html")
    if attachment:
        message.add_attachment(attachment, "application", "octet-stream", filename="v1.patch")
    return message.as_bytes()


PLAIN = DIFF.partition("\n")[2]
SAVED_FORMS = {
    "crlf": DIFF.replace("\n", "\r\n").encode(),
    "bom": DIFF.encode("utf-8-sig"),
    "no final newline": DIFF.rstrip().encode(),
    "gzip": gzip.compress(DIFF.encode()),
    "format-patch": format_patch(DIFF).encode(),
    "format-patch with crlf": format_patch(DIFF).replace("\n", "\r\n").encode(),
    "plain diff": PLAIN.encode(),
    "no prefix": PLAIN.replace(" a/", " ").replace(" b/", " ").encode(),
    "text around": f"Hi,\n\nlook:\n{format_patch(DIFF)}Regards\n".encode(),
    "quoted-printable": mail(),
    "base64 body": mail(encoding="base64"),
    "attachment": mail(DIFF.encode()),
    "gzipped attachment in a crlf mail": mail(gzip.compress(DIFF.encode())).replace(b"\n", b"\r\n"),
}


@pytest.fixture
def apply(toy_source, tmp_path):
    def candidate(*contents):
        paths = [tmp_path / f"{number}.patch" for number, _ in enumerate(contents)]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return subject.patched(toy_source, paths, print).candidate

    return candidate


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_every_saved_form_gives_the_same_tree(apply, form):
    assert apply(SAVED_FORMS[form]) == apply(DIFF)


def test_a_series_applies_in_order_from_a_folder_or_a_mailbox(apply, toy_source, tmp_path):
    folder = tmp_path / "series"
    folder.mkdir()
    (folder / "v1-0000-cover-letter.patch").write_text("Hello\n")
    (folder / "v1-9.patch").write_text(DIFF)
    (folder / "v1-10.patch").write_text(FOLLOW_UP)
    (folder / "README.md").write_text("Not a patch\n")
    both = apply(DIFF, FOLLOW_UP)
    assert both != apply(DIFF)
    assert subject.patched(toy_source, [folder], print).candidate == both
    assert apply(format_patch(DIFF) + format_patch(FOLLOW_UP)) == both


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (DIFF.replace("-line 21", "-other"), r"src/backend/one.c, hunk 2 \(@@ -20,3 \+20,3 @@\)"),
        (DIFF.replace("one.c", "absent.c"), "absent.c"),
        (DIFF[:-20], "corrupt patch"),
        ("Just words\n", "no unified diff"),
        (b"", "no unified diff"),
        (DIFF.encode("utf-16"), "no unified diff"),
        (gzip.compress(DIFF.encode())[:-9], "cannot read"),
        (gzip.compress(bytes(patches.MAX_PATCH_BYTES + 1)), "larger than 32 MB"),
        ("*** a/x\n--- b/x\n***************\n*** 1,2 ****\n", "context diff"),
        (FOLLOW_UP.replace("-changed", "-line 21").replace("changed again", "line 21"), "nothing"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_a_bad_patch_is_refused_with_its_cause(apply, content, complaint):
    with pytest.raises(PatchError, match=complaint):
        apply(content)


def test_a_patch_names_the_file_that_held_it_as_it_was_saved(tmp_path):
    saved = gzip.compress((format_patch(DIFF) + format_patch(FOLLOW_UP)).encode())
    (tmp_path / "v1.mbox.gz").write_bytes(saved)
    files = [patch.file for patch in patches.read_patches([tmp_path])]
    assert files == [("v1.mbox.gz", hashlib.sha256(saved).hexdigest())] * 2


def test_only_files_known_to_be_the_subscribers_spare_the_publisher():
    worker = "src/backend/replication/logical/worker.c"
    assert not may_change_the_sender([worker, "doc/src/sgml/config.sgml"])
    assert may_change_the_sender([worker, "src/backend/replication/logical/proto.c"])
    assert may_change_the_sender(None)

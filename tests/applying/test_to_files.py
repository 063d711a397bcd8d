"""`--apply` when the fix is an edit of the user's files."""

import stat
import subprocess

import pytest

from tests.support.views import view_of
from unpend.applying.apply_command import apply_chosen_fix
from unpend.cluster.cluster import Cluster
from unpend.cluster.inventory import Inventory
from unpend.errors import InputError
from unpend.fixes.proposal import FileEdit, Proposal
from unpend.model.fixes import Delivery
from unpend.model.meta import ObjectMeta
from unpend.model.objects.pods import Pod

BEFORE = b"# ours\r\npassword: hunter2\r\npool: Memory\r\n"
AFTER = BEFORE.replace(b"Memory", b"memory")


@pytest.fixture
def values_file(tmp_path):
    path = tmp_path / "chart" / "my values.yaml"
    path.parent.mkdir()
    path.write_bytes(BEFORE)
    return path


def apply_edits(*edits, yes=True, risk="low"):
    """Applies a fix of Helm values, and returns the exit code. An edit is a path, and its old and its new content."""
    proposal = Proposal(
        id="1",
        title="Do it",
        risk=risk,
        checked="",
        changes=[],
        delivery=Delivery("helm", ["helm upgrade"], {}),
        subject=Pod(ObjectMeta("p", "shop")),
        unscheduled_pods=[],
        passes_simulation=lambda _: True,
        reconciler="Helm",
        edits=[FileEdit(str(path), before, after) for path, before, after in edits],
    )
    return apply_chosen_fix([[proposal]], view_of(Cluster(Inventory())), None, pick=None, yes=yes, force=False)


def test_a_file_keeps_its_mode_and_its_link(values_file, tmp_path, capsys):
    values_file.chmod(0o640)
    link = tmp_path / "link.yaml"
    link.symlink_to(values_file)
    assert apply_edits((link, BEFORE, AFTER)) == 0
    assert link.is_symlink()
    assert values_file.read_bytes() == AFTER
    assert stat.S_IMODE(values_file.stat().st_mode) == 0o640
    assert list(values_file.parent.iterdir()) == [values_file]
    printed = capsys.readouterr().err
    assert "+pool: memory" in printed
    assert "To change it, run:\n  helm upgrade\n" in printed
    assert "hunter2" not in printed


def test_the_undo_commands_restore_one_file_and_remove_a_new_one(values_file, capsys):
    new_file = values_file.with_name("patch.yaml")
    assert apply_edits((values_file, BEFORE, AFTER), (new_file, b"", b"a: 1\n")) == 0
    assert new_file.read_bytes() == b"a: 1\n"
    undo_commands = capsys.readouterr().err.partition("To undo:")[2]
    subprocess.run(["sh", "-ec", undo_commands], check=True)
    assert values_file.read_bytes() == BEFORE
    assert not new_file.exists()


@pytest.mark.parametrize("content_when_read", [b"", b"as: it was\n"])
def test_if_one_file_has_changed_none_is_edited(values_file, content_when_read):
    other_file = values_file.with_name("other.yaml")
    other_file.write_bytes(b"as: it is\n")
    with pytest.raises(InputError, match=r"other\.yaml has changed since it was read"):
        apply_edits((values_file, BEFORE, AFTER), (other_file, content_when_read, b"a: 1\n"))
    assert (values_file.read_bytes(), other_file.read_bytes()) == (BEFORE, b"as: it is\n")


def test_a_failure_says_which_file_was_edited(values_file, capsys):
    with pytest.raises(InputError, match=r"cannot edit .*inside"):
        apply_edits((values_file, BEFORE, AFTER), (values_file / "inside", b"", b"a: 1\n"))
    assert f"  done:       edit {values_file}\n  not done:   edit {values_file}/inside\n" in capsys.readouterr().err


def test_consent_and_force_are_needed_for_files_too(values_file):
    assert apply_edits((values_file, BEFORE, AFTER), yes=False) == 1
    with pytest.raises(InputError, match="needs --force"):
        apply_edits((values_file, BEFORE, AFTER), risk="high")
    assert values_file.read_bytes() == BEFORE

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
def values(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    path = tmp_path / "chart" / "my values.yaml"
    path.parent.mkdir()
    path.write_bytes(BEFORE)
    return path


def edit(*edits, yes=True, risk="low"):
    edits = [FileEdit(str(path), before, after) for path, before, after in edits]
    subject = Pod(ObjectMeta("p", "shop"))
    proposal = Proposal(
        id="1",
        title="Do it",
        risk=risk,
        checked="",
        changes=[],
        delivery=Delivery("helm", ["helm upgrade"], {}),
        subject=subject,
        unscheduled_pods=[],
        passes_simulation=lambda _: True,
        reconciler="Helm",
        edits=edits,
    )
    return apply_chosen_fix([[proposal]], view_of(Cluster(Inventory())), None, pick=None, yes=yes, force=False)


def test_a_file_keeps_its_mode_and_its_link(values, tmp_path, capsys):
    values.chmod(0o640)
    (link := tmp_path / "link.yaml").symlink_to(values)
    assert edit((link, BEFORE, AFTER)) == 0
    assert (link.is_symlink(), values.read_bytes(), stat.S_IMODE(values.stat().st_mode)) == (True, AFTER, 0o640)
    assert list(values.parent.iterdir()) == [values]
    said = capsys.readouterr().err
    assert "+pool: memory" in said
    assert "To change it, run:\n  helm upgrade\n" in said
    assert "hunter2" not in said


def test_the_undo_commands_restore_one_file_and_remove_a_new_one(values, capsys):
    new = values.with_name("patch.yaml")
    assert edit((values, BEFORE, AFTER), (new, b"", b"a: 1\n")) == 0
    assert new.read_bytes() == b"a: 1\n"
    subprocess.run(["sh", "-ec", capsys.readouterr().err.partition("To undo:")[2]], check=True)
    assert (values.read_bytes(), new.exists()) == (BEFORE, False)


@pytest.mark.parametrize("read", [b"", b"as: it was\n"])
def test_if_one_file_has_changed_none_is_edited(values, read):
    (other := values.with_name("other.yaml")).write_bytes(b"as: it is\n")
    with pytest.raises(InputError, match=r"other\.yaml has changed since it was read"):
        edit((values, BEFORE, AFTER), (other, read, b"a: 1\n"))
    assert (values.read_bytes(), other.read_bytes()) == (BEFORE, b"as: it is\n")


def test_a_failure_says_which_file_was_edited(values, capsys):
    with pytest.raises(InputError, match=r"cannot edit .*inside"):
        edit((values, BEFORE, AFTER), (values / "inside", b"", b"a: 1\n"))
    assert f"  done:       edit {values}\n  not done:   edit {values}/inside\n" in capsys.readouterr().err


def test_consent_and_force_are_needed_for_files_too(values):
    assert edit((values, BEFORE, AFTER), yes=False) == 1
    with pytest.raises(InputError, match="needs --force"):
        edit((values, BEFORE, AFTER), risk="high")
    assert values.read_bytes() == BEFORE

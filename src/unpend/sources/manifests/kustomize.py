"""Builds a kustomization with the user's `kubectl` or `kustomize`."""

import os
import shutil
import subprocess
from pathlib import Path

from unpend.errors import InputError
from unpend.sources.formats.content import InputContent, make_printable
from unpend.sources.manifests.files import ManifestObject, parse_manifest_objects
from unpend.text.english import format_quote

_FILE_NAMES = ("kustomization.yaml", "kustomization.yml", "Kustomization")
_BUILD_COMMANDS = (("kubectl", "kustomize"), ("kustomize", "build"))
_TIMEOUT_SECONDS = 120


def find_kustomization_file(folder: str) -> str:
    """Raises InputError if the folder has none."""
    for name in _FILE_NAMES:
        path = str(Path(folder, name))
        if os.path.isfile(path):  # noqa: PTH113 - Path.is_file can raise
            return path
    raise InputError(f"{make_printable(folder)}: is not a folder with a kustomization.yaml")


def build_kustomization(folder: Path, name: str, *flags: str) -> list[ManifestObject]:
    """Returns the objects that the folder builds. `name` is what errors call it."""
    command = next((command for command in _BUILD_COMMANDS if shutil.which(command[0])), None)
    if command is None:
        raise InputError("-k needs kubectl or kustomize on the PATH")
    try:
        result = subprocess.run(  # noqa: S603 - the user's own program
            [*command, *flags, folder.absolute()],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_TIMEOUT_SECONDS,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise InputError(f"{make_printable(name)}: {command[0]} did not build it: {error}") from None
    if result.returncode:
        cause = make_printable(format_quote(result.stderr.decode(errors="replace")))
        raise InputError(f"{make_printable(name)}: {command[0]} cannot build it: {cause}")
    return list(parse_manifest_objects(InputContent(make_printable(name), result.stdout), name))

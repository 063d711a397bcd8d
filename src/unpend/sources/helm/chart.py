"""Reads a chart's defaults and template text. They only suggest which values to try; helm does the rendering."""

import io
import re
import tarfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from unpend.errors import InputError
from unpend.sources.formats.content import InputContent, make_printable, make_read_error
from unpend.sources.helm.values import HelmValues, merge_values, parse_values

# The content of each file, by its path inside the chart.
ChartFiles = dict[str, bytes]

_WANTED_FILE = re.compile(r"(^|/)(Chart\.yaml|requirements\.yaml|values\.yaml|templates/.+|charts/[^/]+\.tgz)$")
_DEFINE = re.compile(r'\{\{-?\s*define\s+"([^"]+)"')
_QUOTED_WORD = re.compile(r'"([^"\s]+)"')


class Chart(NamedTuple):
    """A chart's default values and the text of its templates."""

    name: str
    version: str
    # With those of the subcharts, each under its alias.
    defaults: HelmValues
    # By path inside the chart.
    templates: dict[str, str]
    # By alias.
    subcharts: dict[str, "Chart"]

    def find_template_text(self, source: str) -> tuple[tuple[str, ...], str]:
        """For a `# Source:` path, gives the key of that subchart's values, and the template with all it includes."""
        chart = self
        scope = []
        steps = source.split("/")[1:]
        while len(steps) > 2 and steps[0] == "charts" and steps[1] in chart.subcharts:
            scope.append(steps[1])
            chart = chart.subcharts[steps[1]]
            steps = steps[2:]
        unused = dict(_list_named_templates(self))
        texts = [chart.templates.get("/".join(steps), "")]
        # The list grows during the loop, so includes are followed to any depth.
        for text in texts:
            texts.extend(unused.pop(name) for name in _QUOTED_WORD.findall(text) if name in unused)
        return tuple(scope), "\n".join(texts)


def _list_named_templates(chart: Chart) -> Iterator[tuple[str, str]]:
    """Yields the name and text of each `define`. A parent's come last, since they override a subchart's."""
    for subchart in chart.subcharts.values():
        yield from _list_named_templates(subchart)
    for text in chart.templates.values():
        parts = _DEFINE.split(text)
        yield from zip(parts[1::2], parts[2::2], strict=True)


def read_chart(location: Path) -> Chart:
    """Reads a chart's folder or archive."""
    try:
        files = _read_folder(location) if location.is_dir() else _read_archive(location.read_bytes())
        return _build_chart(files)
    except OSError as error:
        raise make_read_error(location, error) from None
    except (tarfile.TarError, EOFError, zlib.error):
        raise InputError(f"{make_printable(str(location))}: is not a chart's folder or archive") from None


def _read_folder(folder: Path) -> ChartFiles:
    paths = [*folder.glob("*.yaml"), *folder.glob("templates/**/*"), *folder.glob("charts/*.tgz")]
    files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in sorted(paths) if path.is_file()}
    for chart_file in sorted(folder.glob("charts/*/Chart.yaml")):
        subfolder = chart_file.parent
        files |= {f"charts/{subfolder.name}/{name}": data for name, data in _read_folder(subfolder).items()}
    return files


def _read_archive(data: bytes) -> ChartFiles:
    files = {}
    with tarfile.open(fileobj=io.BytesIO(data)) as archive:
        for member in archive:
            is_wanted = member.isfile() and _WANTED_FILE.search(member.name)
            if is_wanted and (file := archive.extractfile(member)):
                files[member.name.partition("/")[2]] = file.read()
    return files


def _build_chart(files: ChartFiles) -> Chart:
    metadata = merge_values(_parse_file(files, "Chart.yaml"), _parse_file(files, "requirements.yaml"))
    dependencies = metadata.get("dependencies") or []
    subcharts = {}
    for subchart in map(_build_chart, _list_subchart_files(files)):
        aliases = [entry.get("alias") or subchart.name for entry in dependencies if entry.get("name") == subchart.name]
        for alias in aliases or [subchart.name]:
            subcharts[alias] = subchart
    subchart_defaults = {alias: subchart.defaults for alias, subchart in subcharts.items()}
    global_defaults = [{"global": values["global"]} for values in subchart_defaults.values() if values.get("global")]
    templates = {name: data.decode(errors="replace") for name, data in files.items() if name.startswith("templates/")}
    return Chart(
        name=str(metadata.get("name", "")),
        version=str(metadata.get("version", "")),
        defaults=merge_values(*global_defaults, subchart_defaults, _parse_file(files, "values.yaml")),
        templates=templates,
        subcharts=subcharts,
    )


def _list_subchart_files(files: ChartFiles) -> Iterator[ChartFiles]:
    folders: dict[str, ChartFiles] = defaultdict(dict)
    for name, data in files.items():
        match name.split("/", 2):
            case ["charts", folder, inner_name]:
                folders[folder][inner_name] = data
            case ["charts", _]:
                yield _read_archive(data)
    yield from folders.values()


def _parse_file(files: ChartFiles, name: str) -> HelmValues:
    return parse_values(InputContent(f"the chart's {name}", files.get(name, b"")))

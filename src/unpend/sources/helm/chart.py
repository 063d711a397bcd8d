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
from unpend.sources.formats.content import InputContent, make_printable
from unpend.sources.helm.values import HelmValues, merge_values, parse_values

ChartFiles = dict[str, bytes]

_READ = re.compile(r"(^|/)(Chart\.yaml|requirements\.yaml|values\.yaml|templates/.+|charts/[^/]+\.tgz)$")
_DEFINE = re.compile(r'\{\{-?\s*define\s+"([^"]+)"')
_QUOTED = re.compile(r'"([^"\s]+)"')


class Chart(NamedTuple):
    name: str
    version: str
    # With those of the subcharts, each under its alias.
    defaults: HelmValues
    # By path inside the chart.
    templates: dict[str, str]
    subcharts: dict[str, "Chart"]

    def find_template_text(self, source: str) -> tuple[tuple[str, ...], str]:
        """For a `# Source:` path: where that chart's values sit, and the template with all that it includes."""
        chart, scope, steps = self, [], source.split("/")[1:]
        while len(steps) > 2 and steps[0] == "charts" and steps[1] in chart.subcharts:
            scope.append(steps[1])
            chart, steps = chart.subcharts[steps[1]], steps[2:]
        unused = dict(self._definitions())
        texts = [chart.templates.get("/".join(steps), "")]
        for text in texts:
            texts.extend(unused.pop(name) for name in _QUOTED.findall(text) if name in unused)
        return tuple(scope), "\n".join(texts)

    def _definitions(self) -> Iterator[tuple[str, str]]:
        for subchart in self.subcharts.values():
            yield from subchart._definitions()  # noqa: SLF001
        for text in self.templates.values():
            parts = _DEFINE.split(text)
            yield from zip(parts[1::2], parts[2::2], strict=True)


def read_chart(location: Path) -> Chart:
    try:
        return _chart(_folder(location) if location.is_dir() else _archive(location.read_bytes()))
    except OSError as error:
        raise InputError(f"{make_printable(str(location))}: cannot be read: {error.strerror}") from None
    except (tarfile.TarError, EOFError, zlib.error):
        raise InputError(f"{make_printable(str(location))}: is not a chart's folder or archive") from None


def _folder(folder: Path) -> ChartFiles:
    paths = [*folder.glob("*.yaml"), *folder.glob("templates/**/*"), *folder.glob("charts/*.tgz")]
    files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in sorted(paths) if path.is_file()}
    for inner in sorted(folder.glob("charts/*/Chart.yaml")):
        files |= {f"charts/{inner.parent.name}/{name}": data for name, data in _folder(inner.parent).items()}
    return files


def _archive(data: bytes) -> ChartFiles:
    with tarfile.open(fileobj=io.BytesIO(data)) as archive:
        wanted = ((one.name, archive.extractfile(one)) for one in archive if one.isfile() and _READ.search(one.name))
        return {name.partition("/")[2]: file.read() for name, file in wanted if file}


def _chart(files: ChartFiles) -> Chart:
    about = merge_values(*(_mapping(files, name) for name in ("Chart.yaml", "requirements.yaml")))
    declared = about.get("dependencies") or []
    subcharts = {
        alias: chart
        for chart in map(_chart, _subcharts(files))
        for alias in [one.get("alias") or chart.name for one in declared if one.get("name") == chart.name]
        or [chart.name]
    }
    shared = ({"global": one.defaults["global"]} for one in subcharts.values() if one.defaults.get("global"))
    return Chart(
        name=str(about.get("name", "")),
        version=str(about.get("version", "")),
        defaults=merge_values(
            *shared, {alias: one.defaults for alias, one in subcharts.items()}, _mapping(files, "values.yaml")
        ),
        templates={
            name: data.decode(errors="replace") for name, data in files.items() if name.startswith("templates/")
        },
        subcharts=subcharts,
    )


def _subcharts(files: ChartFiles) -> Iterator[ChartFiles]:
    folders: dict[str, ChartFiles] = defaultdict(dict)
    for name, data in files.items():
        match name.split("/", 2):
            case ["charts", folder, inner]:
                folders[folder][inner] = data
            case ["charts", _]:
                yield _archive(data)
    yield from folders.values()


def _mapping(files: ChartFiles, name: str) -> HelmValues:
    return parse_values(InputContent(f"the chart's {name}", files.get(name, b"")))

"""Without a chart, the fix of a Helm release is an `unpend fix` command, which must ask the same question again."""

import shlex
from dataclasses import replace

import pytest

from tests.support.proposals import LOWER_CPU, deployment, make_change, make_proposal, make_view
from unpend.commands.loading import Source
from unpend.delivery.dispatch import deliver_fix
from unpend.model.connection_flags import ConnectionFlags
from unpend.sources.config_files import ConfigFiles
from unpend.view import Origin

HINT_START = "unpend fix deployment/web --chart CHART --release web"


def find_hint(source, *query_flags, version=None):
    """Returns the command that is suggested for a release in a cluster that was read from this source."""
    installed = deployment({"annotations": {"meta.helm.sh/release-name": "web"}})
    origin = Origin(source.kind, source.connection, flags=(*source.list_flags(), *query_flags))
    view = replace(make_view(installed), origin=origin)
    proposal = make_proposal(view, installed, [make_change(installed, LOWER_CPU)])
    [delivered] = deliver_fix(proposal, view, ConfigFiles(version=version))
    [command] = delivered.fix.delivery.commands
    return command


@pytest.mark.parametrize(
    ("source", "flags"),
    [
        (Source(dumps=("cluster.json",)), "--from DUMP --values VALUES.yaml -n shop"),
        (Source(connection=ConnectionFlags("config", "prod")), "--kubeconfig config --context prod -n shop"),
    ],
)
def test_the_hint_names_the_cluster_once(source, flags):
    assert find_hint(source) == f"{HINT_START} {flags}"


def test_the_hint_asks_the_same_question_as_the_same_user():
    source = Source(
        connection=ConnectionFlags(context="prod", impersonate="alice", impersonate_groups=("dev", "on call")),
        kube_version="1.33.4",
        scheduler_config="scheduler.yaml",
        pool_files=("kube.tf",),
        module_version="2.18.0",
        profile_files=("scanner.yaml",),
    )
    assert shlex.split(find_hint(source)) == shlex.split(
        f"{HINT_START} --context prod -n shop --pools kube.tf --module-version 2.18.0 --as alice --as-group dev "
        "--as-group 'on call' --kube-version 1.33.4 --scheduler-config scheduler.yaml --profile scanner.yaml"
    )


def test_the_hint_keeps_the_version_and_the_accepted_gaps():
    hint = find_hint(Source(), "--ignore", "agent@pool=a", version="1.2.3")
    assert hint == f"{HINT_START} --version 1.2.3 -n shop --ignore agent@pool=a"

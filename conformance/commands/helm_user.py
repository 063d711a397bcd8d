"""A user of Helm, for the tests that paste unpend's commands."""

import json
import os

from conformance.control_plane.processes import wait_for
from conformance.objects import make, name_of
from conformance.shell import UNPEND, Shell

PASSWORD = "never-to-be-printed"
SETTLING_SECONDS = 30


class User(Shell):
    """Somebody with a shell and a namespace of their own, in which they install the release `farm`."""

    def __init__(self, plane, helm_release, home):
        super().__init__(home, helm_release=helm_release)
        self.log_in(plane)
        self.plane = plane
        self.namespace = f"n{os.urandom(4).hex()}"
        self.fix_command = (*UNPEND, "fix", "-n", self.namespace)
        plane.api.create(make("Namespace", self.namespace))

    def helm(self, *arguments):
        return self.check_output("helm", *arguments, "-n", self.namespace)

    def install(self, chart, *flags):
        self.helm("install", "farm", chart, *flags)
        self.wait_until_refused()

    def wait_until_refused(self):
        wait_for("a pod to be refused", lambda: "Unschedulable" in json.dumps(self.list_pods()), SETTLING_SECONDS)

    def run_fix(self, *flags, code=1):
        return self.check_output(*self.fix_command, *flags, code=code)

    def list_fixes(self, *flags):
        report = self.run_fix(*flags, "-o", "json")
        assert PASSWORD not in report
        return next(pod["fixes"] for pod in json.loads(report)["pods"] if pod["verdict"] == "unschedulable")

    def find_fix(self, field, *flags):
        """Returns the best fix that changes this field."""
        return next(fix for fix in self.list_fixes(*flags) if field in json.dumps(fix["changes"]))

    def carry_out(self, fix):
        """Runs the fix's commands, after which every pod must run."""
        self.run_fix_commands(fix)
        self.wait_until_running()

    def wait_until_running(self):
        wait_for(
            "every pod to run",
            lambda: {pod["status"]["phase"] for pod in self.list_pods()} == {"Running"},
            SETTLING_SECONDS,
        )

    def list_pods(self):
        return self.plane.api.items("v1", "Pod", self.namespace)

    def read_specs(self):
        deployments = self.plane.api.items("apps/v1", "Deployment", self.namespace)
        return {name_of(deployment): deployment["spec"] for deployment in deployments}

    def read_values(self):
        return json.loads(self.helm("get", "values", "farm", "-o", "json"))

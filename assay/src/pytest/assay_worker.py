"""A pytest worker, which assay embeds and starts. It collects once, and then runs the cases that it is given.

Usage: python assay_worker.py SETTINGS PYTEST_ARGUMENT...      where SETTINGS is JSON

Each line of standard input is an order, "list" or "run", whose data is in the exchange file. Events go to standard
output as lines of JSON behind a marker. They share that pipe with the tests' output, which keeps the two in order.
"""

from __future__ import annotations

import faulthandler
import json
import os
import sys
from collections.abc import Generator, Iterator
from json import dumps
from os import getpid, write  # bound now, since a test may patch the modules
from typing import Any

SETTINGS = json.loads(sys.argv[1]) if __name__ == "__main__" else {}
NOT_LABELS = {"assay", "filterwarnings", "parametrize", "skip", "skipif", "usefixtures", "xfail"}
ERRORS = {"setup": "error in set-up", "teardown": "error in tear-down"}
# A pipe takes 4,096 bytes without mixing in other writers, and JSON may spell a character in twelve.
MAX_MESSAGE = 200


class Channel:
    """The pipes to assay, on descriptors that tests do not redirect."""

    def __init__(self) -> None:
        self.process = getpid()
        self.output = os.dup(1)
        self.orders = os.fdopen(os.dup(0))
        with open(os.devnull) as nothing:
            os.dup2(nothing.fileno(), 0)

    def print(self, text: str) -> None:
        if getpid() != self.process:  # a test forked, and its child came back here
            os._exit(0)
        data = text.encode("utf-8", "backslashreplace") + b"\n"
        while data:
            data = data[write(self.output, data) :]

    def send(self, event: str, **fields: Any) -> None:
        texts = {key: clean(value) if isinstance(value, str) else value for key, value in fields.items()}
        # The colour reset closes any escape sequence that a test left open, which would swallow the marker's start.
        self.print("\x1b[m" + SETTINGS["marker"] + dumps({"event": event, **texts}))


def clean(text: str) -> str:
    """Without lone surrogates, which are not JSON."""
    return text.encode("utf-8", "backslashreplace").decode()


def path_of(node: Any) -> str:
    return str(node.path)


def parameters_of(item: Any) -> str:
    """Only plain values are shown: another's repr may be slow, or may fail."""
    values = getattr(getattr(item, "callspec", None), "params", {})
    plain = (str, float, bool, type(None))
    return ", ".join(
        f"{name}={value!r}"[:100]
        for name, value in values.items()
        if type(value) in plain or (type(value) is int and value.bit_length() < 256)
    )


def describe(selector: str, item: Any) -> dict[str, Any]:
    file, line, _ = item.reportinfo()
    markers = list(item.iter_markers())
    wishes = {key: value for marker in markers if marker.name == "assay" for key, value in marker.kwargs.items()}
    return {
        "name": clean(item.nodeid),
        "selector": selector,
        "file": clean(path_of(item)),
        "location": "" if line is None else clean(f"{file}:{line + 1}"),
        "parameters": parameters_of(item),
        "labels": sorted({marker.name for marker in markers} - NOT_LABELS),
        "marker": wishes,
    }


def reason_of(report: Any) -> str:
    """The words of a skip or a failure, without the traceback."""
    if hasattr(report, "wasxfail"):
        return str(report.wasxfail).replace("reason: ", "", 1)
    if isinstance(report.longrepr, tuple):
        return str(report.longrepr[2]).replace("Skipped: ", "", 1)
    if getattr(report.longrepr, "reprcrash", None):
        return str(report.longrepr.reprcrash.message)
    lines = report.longreprtext.splitlines()
    errors = [line[1:].strip() for line in lines if line.startswith("E ")]
    return errors[-1] if errors and report.when == "collect" else "\n".join(errors or lines)


def verdict_of(reports: list[Any]) -> tuple[str, str, str]:
    """The status, the outcome and the reason. A subtest's report counts only when it failed."""
    for report in reports:
        if report.failed:
            is_strict = str(report.longrepr).startswith("[XPASS(strict)]")
            return "failed", "unexpected pass" if is_strict else ERRORS.get(report.when, ""), reason_of(report)
    own = [report for report in reports if not hasattr(report, "context")]
    for report in own:
        if report.skipped:
            return "skipped", "expected failure" if hasattr(report, "wasxfail") else "", reason_of(report)
    for report in own:
        if report.when == "call" and report.passed:
            status = "flaky" if any(report.outcome == "rerun" for report in own) else "passed"
            return (status, "unexpected pass", reason_of(report)) if hasattr(report, "wasxfail") else (status, "", "")
    return "failed", "", "pytest never called it"


def make_plugin(pytest: Any, channel: Channel) -> object:
    """The hooks' decorators need pytest, which may be missing."""

    class Plugin:
        def __init__(self) -> None:
            self.uncollected: list[dict[str, str]] = []
            self.extra_arguments: list[str] = []  # what a plain pytest needs to run cases as this worker does
            self.reports: list[Any] = []
            self.location = ""

        @pytest.hookimpl(hookwrapper=True)
        def pytest_cmdline_main(self, config: Any) -> Iterator[None]:
            """Undoes the settings that would spread, reorder or cut short what assay schedules."""
            option = config.option
            if getattr(option, "numprocesses", None) or getattr(option, "tx", None):
                option.numprocesses, option.dist, option.tx = 0, "no", []
                self.extra_arguments.append("-n0")
            if option.maxfail:
                option.maxfail = 0
                self.extra_arguments.append("--maxfail=0")
            if config.pluginmanager.has_plugin("randomly"):
                self.extra_arguments += ["-p", "no:randomly"]
            if option.basetemp:  # pytest empties it at the start
                os.makedirs(option.basetemp, exist_ok=True)
                option.basetemp = os.path.join(option.basetemp, f"worker-{getpid()}")
            config.addinivalue_line("markers", "assay(lock, serial, last): when assay may run the module")
            yield

        @pytest.hookimpl(tryfirst=True)
        def pytest_make_collect_report(self, collector: Any) -> Any:
            if collector.nodeid in SETTINGS["avoided"]:
                return pytest.CollectReport(collector.nodeid, "passed", None, [])
            self.location = ""
            if SETTINGS["lists"]:
                channel.send("collecting", name=collector.nodeid)
            return None

        def pytest_collectreport(self, report: Any) -> None:
            if not report.passed:
                fields = {"name": report.nodeid, "status": report.outcome, "message": reason_of(report)}
                fields["location"] = self.location if report.failed else ""
                fields["output"] = report.longreprtext if report.failed else ""
                self.uncollected.append({key: clean(value) for key, value in fields.items()})

        @pytest.hookimpl(tryfirst=True)
        def pytest_collection_modifyitems(self) -> None:
            channel.send("collecting", name="")

        @pytest.hookimpl(hookwrapper=True)
        def pytest_report_teststatus(self) -> Generator[None, Any, None]:
            """No progress letters, which would land in the cases' output."""
            outcome = yield
            outcome.force_result((outcome.get_result()[0], "", ""))

        def pytest_runtest_logreport(self, report: Any) -> None:
            self.reports.append(report)
            if report.failed:
                channel.print(report.longreprtext)

        def pytest_exception_interact(self, node: Any, call: Any) -> None:
            """Notes the last line of the case's own file that the first exception passed through."""
            if self.location or call.excinfo is None:
                return
            error = call.excinfo.value
            frames = (error.__cause__ or error).__traceback__ if call.when == "collect" else call.excinfo.tb
            while frames is not None:
                if frames.tb_frame.f_code.co_filename == path_of(node):
                    self.location = f"{path_of(node)}:{frames.tb_lineno}"
                frames = frames.tb_next

        @pytest.hookimpl(tryfirst=True)
        def pytest_runtestloop(self, session: Any) -> bool:
            items: dict[str, Any] = {}
            for item in session.items:
                selector = clean(path_of(item) + "".join(item.nodeid.partition("::")[1:]))
                while selector in items:
                    selector += "+"
                items[selector] = item
            channel.send("ready")
            for order in channel.orders:
                if order == "list\n":
                    cases = [describe(selector, item) for selector, item in items.items()]
                    listing = {"cases": cases, "uncollected": self.uncollected, "arguments": self.extra_arguments}
                    with open(SETTINGS["exchange"], "w") as file:
                        file.write(dumps(listing, default=str))
                else:
                    with open(SETTINGS["exchange"], encoding="utf-8") as file:
                        self.run([items.get(selector) for selector in json.load(file)], session)
                channel.send("done")
            session.testsfailed = 0  # assay has those, so any other exit status tells of a fault in the session itself
            return True

        def run(self, items: list[Any], session: Any) -> None:
            known = [item for item in items if item is not None]
            # With the session in place of a next case, pytest tears down everything but the session's fixtures.
            following = iter([*known[1:], session])
            for item in items:
                self.reports, self.location = [], ""
                channel.send("begin")
                if item is None:
                    channel.send("end", status="failed", reason="this worker did not collect it; is its id random?")
                    continue
                item.config.hook.pytest_runtest_protocol(item=item, nextitem=next(following))
                self.end_case(item)

        def end_case(self, item: Any) -> None:
            status, outcome, reason = verdict_of(self.reports)
            if status == "failed" and self.reports:
                for title, text in self.reports[-1].sections:
                    channel.print(f"--- {title} ---\n{text}")
            for name, value in item.user_properties:
                channel.send("property", name=str(name)[:100], value=str(value)[:MAX_MESSAGE])
            seconds = sum(report.duration for report in self.reports if not hasattr(report, "context"))
            fields = {"outcome": outcome, "reason": reason[:MAX_MESSAGE], "location": self.location}
            channel.send("end", status=status, seconds=seconds, **fields)

    return Plugin()


def main() -> int:
    channel = Channel()
    faulthandler.enable(channel.output)
    faulthandler.register(SETTINGS["stack_signal"], channel.output)
    if os.path.realpath(sys.path[0]) == os.path.dirname(os.path.realpath(__file__)):
        sys.path[0] = os.getcwd()  # as `python -m pytest` has it
    try:
        import pytest
    except ImportError as error:
        channel.print(str(error))
        return 1
    if getattr(pytest, "version_tuple", (0,))[0] < 7:
        channel.print(f"it has pytest {pytest.__version__}")
        return 1
    channel.send("started")
    sys.argv[:] = ["pytest", *sys.argv[2:]]
    return int(pytest.main(sys.argv[1:], plugins=[make_plugin(pytest, channel)]))


if __name__ == "__main__":
    sys.exit(main())

"""Creates a conda-forge environment with py-rattler, for a machine that has no conda. make-environment runs this."""

import argparse
import asyncio
import importlib.metadata
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

BOOTSTRAP = Path(__file__).resolve().parents[1] / "environments" / "bootstrap.txt"
RATTLER_VERSION = BOOTSTRAP.read_text().rpartition("==")[2].strip()


def adopt_network_settings() -> None:
    """rattler reads SSL_CERT_FILE and HTTPS_PROXY. Machines are as often set up through conda's and pip's variables."""
    for name in ("CONDA_SSL_VERIFY", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "PIP_CERT"):
        if os.path.isfile(os.environ.get(name, "")):
            os.environ["SSL_CERT_FILE"] = os.environ[name]
            break
    if "PIP_PROXY" in os.environ and "https_proxy" not in os.environ:
        os.environ.setdefault("HTTPS_PROXY", os.environ["PIP_PROXY"])


def has_rattler() -> bool:
    return any(found.version == RATTLER_VERSION for found in importlib.metadata.distributions(name="py-rattler"))


def python_with_pip(scratch: Path) -> str:
    def succeeds(*arguments: str | Path) -> bool:
        return subprocess.run([sys.executable, *arguments], capture_output=True).returncode == 0

    if succeeds("-m", "pip", "--version"):
        return sys.executable
    if succeeds("-m", "venv", scratch / "venv"):
        return str(scratch / "venv" / "bin" / "python")
    sys.exit(f"{sys.executable} has neither pip nor venv. Install one of them, or micromamba, and run make again.")


def provide_rattler(parent: Path) -> None:
    if has_rattler():
        return
    folder = parent / f"rattler-{RATTLER_VERSION}"
    if not folder.exists():
        parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=parent) as scratch:
            partial = Path(scratch) / "packages"
            pip = [python_with_pip(Path(scratch)), "-m", "pip", "install", "--quiet", "--no-user"]
            command = [*pip, "--target", str(partial), "--requirement", str(BOOTSTRAP)]
            if subprocess.run(command, env={**os.environ, "PIP_ROOT_USER_ACTION": "ignore"}).returncode != 0:
                sys.exit("pip could not install py-rattler. Check the network, or install micromamba.")
            partial.rename(folder)
    sys.path.insert(0, str(folder))


def read_specs(file: Path) -> list[str]:
    """The files in environments/ list one dependency a line."""
    return re.findall(r"^ +- +([^\s#]+)", file.read_text(), re.MULTILINE)


async def create(folder: Path, specs: list[str], no_deps: bool) -> None:
    import rattler

    # rattler misreads name=1.*=build, and takes the same with spaces.
    specs = [spec.replace("=", " ") if re.fullmatch(r"[\w.-]+=[^=]+=[^=]+", spec) else spec for spec in specs]
    alias = os.environ.get("CONDA_CHANNEL_ALIAS")
    channel = rattler.Channel("conda-forge", rattler.ChannelConfig(alias.rstrip("/") + "/") if alias else None)
    client = rattler.Client.default_client()
    # As for conda, these two ask for the packages of another processor, and of an older glibc.
    platform = rattler.Platform(os.environ.get("CONDA_SUBDIR") or str(rattler.Platform.current()))
    system = rattler.VirtualPackage.detect(rattler.VirtualPackageOverrides.from_env())
    gateway = rattler.Gateway(client=client)
    records = await rattler.solve([channel], specs, gateway, platforms=[platform, "noarch"], virtual_packages=system)
    if no_deps:
        # A pure Python package cannot be placed without the Python that it is for.
        wanted = [rattler.MatchSpec(spec) for spec in (*specs, "python")]
        records = [record for record in records if any(spec.matches(record) for spec in wanted)]
    shutil.rmtree(folder, ignore_errors=True)
    runs_here = platform == rattler.Platform.current()
    await rattler.install(
        records, folder, platform=platform, client=client, execute_link_scripts=runs_here, show_progress=False
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("specs", nargs="*")
    parser.add_argument("--file", type=Path)
    parser.add_argument("--no-deps", action="store_true")
    options = parser.parse_intermixed_args()
    folder = options.folder.absolute()
    provide_rattler(folder.parent)
    adopt_network_settings()
    try:
        asyncio.run(create(folder, read_specs(options.file) if options.file else options.specs, options.no_deps))
    except Exception as error:  # rattler's errors share no base class
        advice = "Behind a proxy, set HTTPS_PROXY and SSL_CERT_FILE; for a mirror, set CONDA_CHANNEL_ALIAS."
        print(f"{folder} could not be set up: {error}\n{advice}", file=sys.stderr, flush=True)
        return 1
    return 0


if __name__ == "__main__":
    # rattler's threads outlive its calls, and can crash an interpreter that is shutting down.
    os._exit(main())

"""scripts/make-environment on a machine with no conda, against a channel that is served here."""

import hashlib
import http.server
import io
import json
import ssl
import sys
import tarfile
import threading
from functools import partial
from pathlib import Path

import pytest
from install_support import make_venv, path_without_conda, pip_download, run, system_tool
from toolchain import ROOT

PACKAGES = {"tool-1.0": ["helper"], "tool-2.0": ["helper", "python"], "helper-1.0": [], "python-3.11": []}


def write_package(folder, title, depends):
    name, version = title.split("-")
    index = {"name": name, "version": version, "build": "0", "build_number": 0, "depends": depends, "subdir": "noarch"}
    if "python" in depends:
        index["noarch"] = "python"
    members = {"info/index.json": json.dumps(index), "info/files": f"{name}.txt\n", f"{name}.txt": version}
    path = folder / f"{title}-0.tar.bz2"
    with tarfile.open(path, "w:bz2") as archive:
        for member, text in members.items():
            entry = tarfile.TarInfo(member)
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return path.name, {**index, "sha256": hashlib.sha256(path.read_bytes()).hexdigest()}


def write_channel(folder):
    for subdir, packages in (("noarch", PACKAGES), ("linux-64", {}), ("linux-aarch64", {})):
        (folder / subdir).mkdir(parents=True)
        records = dict(write_package(folder / subdir, *package) for package in packages.items())
        (folder / subdir / "repodata.json").write_text(json.dumps({"info": {"subdir": subdir}, "packages": records}))


class Handler(http.server.SimpleHTTPRequestHandler):
    """Serves a folder. Asked as a proxy, it notes where to, and refuses."""

    def do_CONNECT(self):
        self.server.tunnels.append(self.path)
        self.send_error(403)


def serve(folder, context=None):
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder))
    server.tunnels = []
    if context:
        server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    """The settings of a machine whose mirror has a certificate of its own, and that certificate."""
    folder = tmp_path_factory.mktemp("machine")
    programs = make_venv(folder / "venv")
    pip_download(programs, "--requirement", ROOT / "environments" / "bootstrap.txt")
    write_channel(folder / "conda-forge")
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    subject = "-subj /CN=mirror -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE".split()
    run(
        system_tool("openssl"),
        "req",
        "-x509",
        "-newkey",
        "rsa:2048",
        "-nodes",
        *subject,
        "-keyout",
        key,
        "-out",
        certificate,
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    mirror = serve(folder, context)
    path = f"{programs}:{path_without_conda(folder / 'path')}"
    yield {"PATH": path, "CONDA_CHANNEL_ALIAS": f"https://127.0.0.1:{mirror.server_port}"}, str(certificate)
    mirror.shutdown()


def make_environment(*arguments, **settings):
    return run(ROOT / "scripts" / "make-environment", "made", *arguments, HOME=str(Path.cwd()), **settings)


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CONDA_SSL_VERIFY", "PIP_CERT"])
def test_a_file_gives_its_pinned_packages_and_what_they_need(machine, variable):
    settings, certificate = machine
    Path("tools.yml").write_text(
        "# - no=1\nchannels: [conda-forge]\ndependencies:\n  - tool=1.*=0*  # not the newest\n"
    )
    assert "with py-rattler" in make_environment("--file", "tools.yml", **settings, **{variable: certificate})
    assert Path("made/tool.txt").read_text() == "1.0"
    assert Path("made/helper.txt").exists()


def test_a_pure_python_package_can_come_without_what_it_needs(machine):
    settings, certificate = machine
    make_environment("--no-deps", "tool", **settings, SSL_CERT_FILE=certificate)
    assert Path("made/tool.txt").read_text() == "2.0"
    assert not Path("made/helper.txt").exists()


def test_a_mirror_that_is_not_trusted_is_refused(machine):
    assert "SSL_CERT_FILE" in make_environment("tool", status=1, **machine[0])
    assert not Path("made").exists()


def test_a_proxy_is_asked(machine, tmp_path):
    settings, certificate = machine
    proxy = serve(tmp_path)
    address = f"http://127.0.0.1:{proxy.server_port}"
    make_environment("tool", status=1, **settings, SSL_CERT_FILE=certificate, HTTPS_PROXY=address)
    proxy.shutdown()
    assert set(proxy.tunnels) == {settings["CONDA_CHANNEL_ALIAS"].removeprefix("https://")}


def test_every_environment_file_is_read_whole():
    yaml = pytest.importorskip("yaml")
    script = "import sys, rattler_environment as it; print(*it.read_specs(it.Path(sys.argv[1])))"
    for file in (ROOT / "environments").glob("*.yml"):
        specs = run(sys.executable, "-c", script, file, PYTHONPATH=str(ROOT / "scripts")).split()
        assert specs == yaml.safe_load(file.read_text())["dependencies"]

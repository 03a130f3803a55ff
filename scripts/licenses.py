"""Collects the licences of the packages whose code an install holds."""

import json
import shutil
import sys
from collections.abc import Iterable
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

# These are compiled in, so no library of theirs names them.
HEADER_ONLY = ("cli11", "cpp-httplib", "nlohmann_json", "tomlplusplus", "utfcpp")
INDEX = """The code of these packages is part of this install. Their licences are in the folders beside this file.
The libraries in lib/burnish are conda-forge's builds, unless said below, stripped, with private file and symbol names.
GCC's are under the GNU General Public License, version 3 (https://www.gnu.org/licenses/gpl-3.0.html), with the
exception in their folders; their source is that of the GCC release named below (https://gcc.gnu.org).

"""


def copy_texts(package: dict[str, Any], environment: Path, folder: Path) -> None:
    # Most are only in the package cache, where the package was unpacked.
    unpacked = Path(package.get("extracted_package_dir") or environment)
    if (unpacked / "info" / "licenses").is_dir():
        shutil.copytree(unpacked / "info" / "licenses", folder, copy_function=shutil.copyfile)
    elif not (unpacked / "info").is_dir():
        print(f"warning: {package['name']} has left the package cache, so its licence is only named", file=sys.stderr)
    for file in package["files"]:
        if file.startswith("share/licenses/") or fnmatch(file, "share/doc/*/LICEN[CS]E*"):
            folder.mkdir(exist_ok=True)
            shutil.copyfile(environment / file, folder / Path(file).name)


def copy_licenses(environment: Path, libraries: Iterable[str], folder: Path) -> None:
    files = {str((environment / "lib" / name).resolve().relative_to(environment.resolve())) for name in libraries}
    folder.mkdir(parents=True, exist_ok=True)
    index = INDEX
    for record in sorted([*environment.glob("conda-meta/*.json"), *environment.glob("from-source/*.json")]):
        package = json.loads(record.read_text())
        if package["name"] in HEADER_ONLY or not files.isdisjoint(package["files"]):
            index += f"{package['name']} {package['version']}: {package['license']}\n"
            copy_texts(package, environment, folder / package["name"])
    (folder / "BUNDLED").write_text(index)

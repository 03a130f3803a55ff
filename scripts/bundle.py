"""Makes a folder of programs and libraries independent of the environment that built them.

The environment's libraries that they need are copied in under private file and symbol names, so that they neither
replace nor are replaced by a process's own. docs/install.md says why the C++ runtime keeps its symbols' names.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

from elftools.elf.elffile import ELFFile
from licenses import copy_licenses

CPP_RUNTIME = ("libstdc++.so.6", "libgcc_s.so.1")
# MPI's must match the user's mpirun. Arrow's, with the clouds' clients that they need, would double the install.
NEVER_BUNDLED = ("libmpi.so", "libarrow.so", "libparquet.so")
# The build environment's, which make puts on PATH. The system may have none. On Arm, patchelf is there too.
BINUTILS = f"{os.uname().machine}-conda-linux-gnu-"
PATCHELF = shutil.which("patchelf", path=Path(sys.executable).parent) or "patchelf"


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def is_elf(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def needed_by(binary: Path) -> list[str]:
    return output_of(PATCHELF, "--print-needed", binary).split()


def libraries_for(binaries: list[Path], environment: Path) -> set[str]:
    """The sonames of what they need from the environment, directly or not."""
    found: set[str] = set()
    waiting = list(binaries)
    while waiting:
        for name in needed_by(waiting.pop()):
            path = environment / "lib" / name
            if name not in found and path.exists() and not name.startswith(NEVER_BUNDLED):
                found.add(name)
                waiting.append(path)
    return found


def private_name(soname: str) -> str:
    return soname.replace(".so", "-burnish.so", 1)


def symbols_of(nm: str, binaries: Iterable[Path], which: str) -> set[str]:
    """Each is a name, with its version after an @ if it has one."""
    rows = (line.split() for line in output_of(nm, "--dynamic", "--portability", which, *binaries).splitlines())
    # Those of kind A name the versions themselves.
    return {row[0] for row in rows if len(row) > 1 and len(row[1]) == 1 and row[1] != "A"}


def private_symbols(nm: str, copies: dict[str, Path], binaries: list[Path]) -> set[str]:
    defined = symbols_of(nm, (path for name, path in copies.items() if name not in CPP_RUNTIME), "--defined-only")
    shared = symbols_of(nm, (copies[name] for name in CPP_RUNTIME), "--defined-only")
    shared |= {symbol for symbol in symbols_of(nm, binaries, "--undefined-only") if "@GLIBC_" in symbol}
    return {symbol.partition("@")[0] for symbol in defined} - {symbol.partition("@")[0] for symbol in shared}


def weaken_unique_symbols(library: Path) -> None:
    """The loader keeps one of each unique symbol for a process, even among libraries that otherwise share nothing.

    Two copies of libstdc++ would then share half of their locale tables, and crash when they format a number.
    """
    weak, unique, info_offset = 2, 10, 4
    with library.open("r+b") as file:
        table = ELFFile(file).get_section_by_name(".dynsym")
        entries = bytearray(table.data())
        for place in range(info_offset, len(entries), table["sh_entsize"]):
            if entries[place] >> 4 == unique:
                entries[place] = weak << 4 | entries[place] & 0xF
        file.seek(table["sh_offset"])
        file.write(entries)


def forget_environment(binary: Path, environment: Path) -> None:
    """OpenSSL and others look for settings and plug-ins under the prefix. Once that is gone, anyone could create it."""
    prefix = os.fsencode(environment)
    binary.write_bytes(binary.read_bytes().replace(prefix, b"/dev/null".ljust(len(prefix), b"/")))


def relink(binary: Path, copies: dict[str, Path], renames: Path, search: list[Path]) -> None:
    output_of(PATCHELF, "--rename-dynamic-symbols", renames, binary)
    needed = [name for name in needed_by(binary) if name in copies]
    if needed:
        output_of(
            PATCHELF, *(word for name in needed for word in ("--replace-needed", name, copies[name].name)), binary
        )
    if binary in copies.values():
        output_of(PATCHELF, "--set-soname", binary.name, binary)
    path = ":".join(f"$ORIGIN/{os.path.relpath(folder, binary.parent)}" for folder in search)
    output_of(PATCHELF, "--set-rpath", path, binary)


def bundle(root: Path, prefix: Path, environment: Path, binutils: str) -> None:
    ours = [path for path in sorted(root.rglob("*")) if is_elf(path)]
    private = prefix / "lib" / "burnish"
    private.mkdir()
    copies = {name: private / private_name(name) for name in sorted(libraries_for(ours, environment))}
    for name, copy in copies.items():
        shutil.copyfile(environment / "lib" / name, copy)
    binaries = [*ours, *copies.values()]
    output_of(f"{binutils}strip", "--strip-unneeded", *binaries)
    for name in CPP_RUNTIME:
        weaken_unique_symbols(copies[name])
    with tempfile.NamedTemporaryFile("w") as renames:
        symbols = private_symbols(f"{binutils}nm", copies, binaries)
        # Debuggers read what follows a dot as a variant's name, and still demangle the rest.
        renames.writelines(f"{symbol} {symbol}.burnish\n" for symbol in sorted(symbols))
        renames.flush()
        for binary in binaries:
            forget_environment(binary, environment)
            relink(binary, copies, Path(renames.name), [private, prefix / "lib"] if binary in ours else [private])
    copy_licenses(environment, copies.keys(), prefix / "share" / "licenses" / "burnish")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, help="every binary under this is changed in place")
    parser.add_argument("environment", type=Path, help="where the libraries come from")
    parser.add_argument("--binutils", default=BINUTILS, help="what stands before nm and strip in their paths")
    parser.add_argument("--prefix", type=Path, help="the folder whose lib/ holds libburnish, if that is not the root")
    options = parser.parse_args()
    bundle(options.root, options.prefix or options.root, options.environment, options.binutils)


if __name__ == "__main__":
    main()

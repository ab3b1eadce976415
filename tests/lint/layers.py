"""Checks that each layer includes only those before it, and that the core does no I/O.

Usage: layers.py BUILD, where BUILD is a build folder without link-time optimization.
"""

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

SOURCES = Path(__file__).resolve().parents[2] / "src"
LAYERS = "base config store core resp net redis origin feed engine insight server cli".split()
PURE_LAYERS = ["store", "core"]

# All that a pure layer may call outside the project: memory, text, arithmetic and locks.
PURE_CALLS = re.compile(
    r"""(mem|str|fnmatch|v?snprintf|sprintf|__ctype_|utf8proc_|pcre2_|ck_|XXH|pthread_mutex_|__[a-z]*san_).*
    | malloc | calloc | realloc | free | aligned_alloc | mmap | munmap | madvise | mprotect
    | sysconf | sched_yield | bsearch | qsort | tolower | toupper | abort | __assert_fail
    | __stack_chk_fail | _GLOBAL_OFFSET_TABLE_ | __[a-z]+[sdt]i[23]
    | (ceil|floor|sqrt|pow|log2?|exp2?|l*round)f?""",
    re.VERBOSE,
)


def upward_includes() -> Iterator[str]:
    for path in sorted(SOURCES.rglob("*.[ch]")):
        layer = path.relative_to(SOURCES).parts[0]
        if layer not in LAYERS:
            yield f"{path}: {layer} is not a layer"
            continue
        for used in re.findall(r'^#include "([\w.]+)/', path.read_text(), re.MULTILINE):
            if used == ".." or used in LAYERS[LAYERS.index(layer) + 1:]:
                yield f"{path}: {layer} may not include {used}"


def symbols(build: Path, source: Path, which: str) -> set[str]:
    (path,) = build.glob(f"CMakeFiles/seawall_layers.dir/src/{source.relative_to(SOURCES)}.o")
    return set(subprocess.check_output(["nm", "-gj", which, path], text=True).split())


def impure_calls(build: Path) -> Iterator[str]:
    """Follows calls into base. Of config, the core may use anything but the loading."""
    usable = LAYERS[:LAYERS.index(PURE_LAYERS[-1]) + 1]
    sources = [path for name in usable for path in (SOURCES / name).rglob("*.c")]
    homes = {name: path for path in sources for name in symbols(build, path, "--defined-only")}
    del homes["config_load"]
    reached = [path for path in sources if path.relative_to(SOURCES).parts[0] in PURE_LAYERS]
    for path in reached:
        for name in sorted(symbols(build, path, "--undefined-only")):
            if name not in homes and not PURE_CALLS.fullmatch(name):
                yield f"{path}: calls {name}, but this layer does no I/O and reads no clock"
            elif name in homes and homes[name].parent.name == "base" and homes[name] not in reached:
                reached.append(homes[name])


if __name__ == "__main__":
    sys.exit("\n".join([*upward_includes(), *impure_calls(Path(sys.argv[1]))]) or 0)

"""What `cmake --install` leaves, used from a folder that it was then moved to; and packaging/."""

import os
import re
import subprocess
import textwrap

import pytest

from support.node import BUILD, PROGRAM, ROOT, seawall

EXAMPLE = ROOT / "examples/loader.c"
PACKAGING = ROOT / "packaging"
CONSUMER = f"""
cmake_minimum_required(VERSION 3.22)
project(consumer C)
%s
add_executable(consumer "{EXAMPLE}")
target_link_libraries(consumer PRIVATE seawall::seawall)
"""


def run(*command, **variables):
    done = subprocess.run(command, capture_output=True, text=True, timeout=300,
                          env={**os.environ, **{k: str(v) for k, v in variables.items()}})
    assert done.returncode == 0 and not done.stderr, done.stdout + done.stderr
    return done.stdout


def sanitizer_flags():
    """A program must have the sanitizers of the library that it loads."""
    names = re.search(r"^SEAWALL_SANITIZE:\w+=(.*)", (BUILD / "CMakeCache.txt").read_text(), re.M)
    return [f"-fsanitize={names[1]}"] if names[1] else []


def commands():
    return re.findall(r"^  ([a-z]+) ", seawall("--help").stdout, re.M)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    run("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


def test_the_library_is_versioned_and_exports_just_its_header(prefix):
    [library] = prefix.rglob("libseawall.so")
    assert "[libseawall.so.0]" in run("readelf", "-d", library)
    header = (prefix / "include/seawall.h").read_text()
    declared = re.findall(r"^SW_API .*?(sw_\w+)\(", header, re.M)
    assert set(run("nm", "-Dj", "--defined-only", library).split()) == set(declared)


def test_a_program_builds_through_pkg_config(prefix, tmp_path):
    [description] = prefix.rglob("seawall.pc")
    flags = run("pkg-config", "--cflags", "--libs", "seawall", PKG_CONFIG_PATH=description.parent)
    run("cc", *sanitizer_flags(), EXAMPLE, *flags.split(), "-o", tmp_path / "consumer")
    assert "17.99" in run(tmp_path / "consumer", LD_LIBRARY_PATH=description.parents[1])


def test_a_program_builds_through_find_package(prefix, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(CONSUMER % "find_package(seawall 0.1 REQUIRED)")
    run("cmake", "-GNinja", "-S", tmp_path, "-B", tmp_path / "build",
        f"-DCMAKE_PREFIX_PATH={prefix}", CFLAGS=" ".join(sanitizer_flags()))
    run("cmake", "--build", tmp_path / "build")
    assert "17.99" in run(tmp_path / "build/consumer")


def test_fetch_content_adds_the_library_alone_and_no_flags(tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(CONSUMER % textwrap.dedent(f"""
        include(FetchContent)
        FetchContent_Declare(seawall SOURCE_DIR "{ROOT}")
        FetchContent_MakeAvailable(seawall)"""))
    run("cmake", "-GNinja", "-S", tmp_path, "-B", tmp_path / "build", CFLAGS="")
    steps = run("ninja", "-C", tmp_path / "build", "-t", "commands")
    [own] = [step for step in steps.splitlines() if step.endswith(str(EXAMPLE))]
    assert re.findall(r" -[DIOWfgis]\S*", own) == [f" -I{ROOT}/include"]
    assert "libseawall.so" in steps and not re.search(r"/(src/server|bench|tests)/\w+\.c", steps)


def test_the_man_page_has_every_command(prefix):
    page = run("man", "--warnings", "-l", prefix / "share/man/man1/seawall.1", MANWIDTH=100)
    assert all(f"seawall {command}" in page for command in commands()) and "--offline" in page
    assert run(prefix / "bin/seawall", "--version").split()[1] in page


@pytest.mark.parametrize("typed, offered", [
    (["dri"], ["drill"]), (["help", "ser"], ["serve"]), (["check", "--of"], ["--offline"]),
    (["serve", "--of"], []), (["serve", "-c", ""], []),
])
def test_bash_completes_commands_and_their_flags(prefix, typed, offered):
    script = '. "$0"; COMP_WORDS=(seawall "$@") COMP_CWORD=$#; _seawall; echo "${COMPREPLY[@]}"'
    completion = prefix / "share/bash-completion/completions/seawall"
    assert run("bash", "-c", script, completion, *typed).split() == offered


def test_zsh_is_given_the_flags_of_the_command(prefix):
    script = '_arguments() { print -l -- "$@" }; words=(seawall check -) CURRENT=3; . $0'
    flags = run("zsh", "-fc", script, prefix / "share/zsh/site-functions/_seawall").splitlines()
    assert "-c[The configuration.]:FILE:_files" in flags
    assert any(flag.startswith("--offline[") for flag in flags)


def test_systemd_takes_the_unit_and_finds_it_hardened(tmp_path):
    unit = tmp_path / "seawall.service"
    unit.write_text((PACKAGING / unit.name).read_text().replace("/usr/bin/seawall", str(PROGRAM)))
    run("systemd-analyze", "verify", "--man=no", "--recursive-errors=no", unit)
    run("systemd-analyze", "security", "--offline=yes", "--threshold=20", unit)


@pytest.mark.parametrize("name", ["seawall.yaml", "compose/seawall.yaml", "kubernetes.yaml"])
def test_the_example_configurations_pass_the_check(tmp_path, name):
    text = (PACKAGING / name).read_text()
    if embedded := re.search(r"seawall.yaml: \|\n(.*?)^---", text, re.S | re.M):
        text = textwrap.dedent(embedded[1])
    (tmp_path / "seawall.yaml").write_text(re.sub(r"^#(?! \S)", "", text, flags=re.M))
    run(PROGRAM, "check", "--offline", "-c", tmp_path / "seawall.yaml",
        DB_PASSWORD="one", SEAWALL_PASSWORD="two")

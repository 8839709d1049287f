# SPDX-License-Identifier: MIT
"""`make install`, and programs that are built outside the checkout against what it installs."""

import os
import re
import shutil
import stat
import subprocess

import pytest

import qrt
from support import ROOT, make

LINKS = {
    "shared": "$(pkg-config --libs qrt) -Wl,-rpath,$(pkg-config --variable=libdir qrt)",
    "static": "-Wl,--as-needed -l:libqrt.a $(pkg-config --static --libs qrt)",
}


def shell(command, folder, **environment):
    done = subprocess.run(
        command,
        shell=True,
        cwd=folder,
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def files(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


def check_program(path, shared):
    assert shell(str(path), path.parent, QRT_DEVICE="emu") == f"{qrt.__version__} emu 12\n"
    assert ("libqrt.so.1" in shell(f"readelf -d {path}", path.parent)) == shared


def test_install_and_uninstall_keep_to_destdir_and_prefix(tmp_path):
    stage, prefix = tmp_path / "a stage's", tmp_path / "r&d tools"
    tree = stage / prefix.relative_to("/")
    variables = f"DESTDIR={stage}", f"PREFIX={prefix}"
    umask = os.umask(0o077)
    done = make("install", *variables)
    os.umask(umask)
    assert done.returncode == 0, done.stderr

    assert not prefix.exists()
    assert len(files(stage)) == len(files(tree))
    assert files(tree) >= {
        "bin/qrt",
        "include/qnpu_accel.h",
        "include/qrt/qrt.h",
        "lib/firmware/qnpu/qnpu.bin",
        "lib/udev/rules.d/60-qnpu.rules",
        "share/bash-completion/completions/qrt",
        "share/man/man1/qrt.1",
        "share/man/man3/qrt_nn_linear.3",
        "share/zsh/site-functions/_qrt",
        f"src/qnpu-{qrt.__version__}/dkms.conf",
    }
    for path in tree.rglob("*"):
        assert stat.S_IMODE(path.stat().st_mode) in (0o644, 0o755), path
        if path.is_file() and path.suffix in (".pc", ".cmake", ".conf", ".3", ".4"):
            assert not re.search(f"@[A-Z_]+@|{re.escape(str(stage))}", path.read_text()), path
    assert shell("bin/qrt --version", tree) == f"qrt {qrt.__version__}\n"
    words = shell(
        "pkg-config --cflags qrt | xargs printf '%s\\n'", tree, PKG_CONFIG_PATH="lib/pkgconfig"
    )
    assert f"-I{prefix}/include" in words.splitlines()

    (tree / "include/qrt/theirs.h").touch()
    assert make("uninstall", *variables).returncode == 0
    assert files(tree) == {"include/qrt/theirs.h"}
    assert [path.name for path in tree.rglob("q*")] == ["qrt"]


@pytest.mark.parametrize(
    "variable, message", [("PREFIX=here", "absolute path"), ("PARTS=library docs", "has 'docs'")]
)
def test_a_wrong_variable_installs_nothing(tmp_path, variable, message):
    done = make("install", f"DESTDIR={tmp_path}/", variable)
    assert done.returncode and message in done.stderr
    assert files(tmp_path) == set()


@pytest.mark.parametrize("linking", LINKS)
@pytest.mark.parametrize("compiler, source", [("cc", "main.c"), ("c++", "main.cpp")])
def test_pkg_config(prefix, tmp_path, compiler, source, linking):
    shutil.copy(ROOT / "tests/install/consumer.c", tmp_path / source)
    shell(
        f"{compiler} -Wall -Werror {source} -o main $(pkg-config --cflags qrt) {LINKS[linking]}",
        tmp_path,
        PKG_CONFIG_PATH=f"{prefix}/lib/pkgconfig",
    )
    check_program(tmp_path / "main", linking == "shared")


def test_each_header_of_the_card_compiles_alone(prefix, tmp_path):
    headers = sorted((prefix / "include").glob("qnpu_*.h"))
    assert prefix / "include/qnpu_dump.h" in headers
    for header in headers:
        shell(
            f"cc -fsyntax-only -xc {header} $(pkg-config --cflags qrt libdrm)",
            tmp_path,
            PKG_CONFIG_PATH=f"{prefix}/lib/pkgconfig",
        )


def test_all_of_the_static_library_links_with_what_pkg_config_names(prefix, tmp_path):
    shell(
        f"cc {ROOT}/tests/install/consumer.c -o main -Wl,--whole-archive -l:libqrt.a "
        "-Wl,--no-whole-archive,--as-needed $(pkg-config --static --cflags --libs qrt)",
        tmp_path,
        PKG_CONFIG_PATH=f"{prefix}/lib/pkgconfig",
    )
    check_program(tmp_path / "main", False)


def test_cmake_even_after_the_prefix_has_moved(prefix, tmp_path):
    moved = shutil.copytree(prefix, tmp_path / "moved", symlinks=True)
    for source in "main.c", "main.cpp":
        shutil.copy(ROOT / "tests/install/consumer.c", tmp_path / source)
    (tmp_path / "CMakeLists.txt").write_text(
        f"""
        cmake_minimum_required(VERSION 3.16)
        project(consumer C CXX)
        find_package(qrt 999 QUIET)
        if(qrt_FOUND)
          message(FATAL_ERROR "too old a version was accepted")
        endif()
        find_package(qrt 0.1 REQUIRED)
        find_package(qrt {qrt.__version__} EXACT REQUIRED)
        foreach(language c cpp)
          foreach(library qrt static)
            add_executable(${{language}}-${{library}} main.${{language}})
            target_link_libraries(${{language}}-${{library}} qrt::${{library}})
          endforeach()
        endforeach()
        """
    )
    log = shell(f"cmake -B out -DCMAKE_PREFIX_PATH={moved} && cmake --build out -v", tmp_path)
    assert str(prefix) not in log
    for name in "c-qrt", "c-static", "cpp-qrt", "cpp-static":
        check_program(tmp_path / "out" / name, name.endswith("qrt"))


def test_the_debian_packages_have_the_same_version():
    assert (ROOT / "debian/changelog").read_text().startswith(f"qrt ({qrt.__version__}) ")

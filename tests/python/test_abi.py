# SPDX-License-Identifier: MIT
"""The C interface and the uAPI against their baseline, which `make abi-baseline` refreshes."""

import re
import shutil
import subprocess

import pytest

from support import BUILD, ROOT

LIBRARY = BUILD / "lib/libqrt.so.1"
HEADERS = sorted((ROOT / "libqrt/include/qrt").glob("*.h"))


def output(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def complaints(*command, source=None):
    """What a compiler says, which must be nothing if and only if it succeeds."""
    drm = output("pkg-config", "--cflags", "libdrm").replace("-I", "-isystem").split()
    done = subprocess.run([*command, *drm], input=source, capture_output=True, text=True)
    assert bool(done.returncode) == bool(done.stderr), done.stderr
    return done.stderr


def breaks(tmp_path, include=ROOT / "libqrt/include", uapi=ROOT / "uapi", library=LIBRARY):
    source = ROOT / "tests/abi/check.c"
    return complaints("cc", f"-I{include}", f"-I{uapi}", source, library, "-o", tmp_path / "check")


def breaks_after(tmp_path, header, *edits):
    """The same, once each pattern in one header has been replaced."""
    include = shutil.copytree(ROOT / "libqrt/include", tmp_path / "include")
    uapi = shutil.copytree(ROOT / "uapi", tmp_path / "uapi")
    path = (uapi if header.startswith("qnpu") else include / "qrt") / header
    for pattern, replacement in edits:
        text, count = re.subn(pattern, replacement, path.read_text(), count=1)
        assert count, pattern
        path.write_text(text)
    return breaks(tmp_path, include, uapi)


def test_the_baseline_is_kept(tmp_path):
    assert breaks(tmp_path) == ""


@pytest.mark.parametrize(
    "header, pattern, replacement, named",
    [
        ("error.h", "QRT_ERR_IO = 14", "QRT_ERR_IO = 99", "broken: QRT_ERR_IO"),
        ("tensor.h", "int64_t offset", "int32_t offset", "broken: qrt_tensor_view"),
        ("tensor.h", r"QRT_API void qrt_pool_trim.*", "", "qrt_pool_trim"),
        ("tensor.h", "uint64_t flags", "double flags", "broken: struct qrt_wrap_options.flags"),
        (
            "context.h",
            r"uint64_t jobs;(\s+)uint64_t commands;",
            r"uint64_t commands, jobs;",
            ".jobs",
        ),
        ("qnpu_accel.h", "DRM_QNPU_WAIT 0x06", "DRM_QNPU_WAIT 0x16", "broken: DRM_IOCTL_QNPU_WAIT"),
        ("qnpu_accel.h", "__u32 stride;", "__u32 stride; __u64 more;", "struct qnpu_submit.slots"),
        ("qnpu_accel.h", 'NAME "qnpu"', 'NAME "qnpu2"', "broken: QNPU_DRIVER_NAME"),
        ("qnpu_cmd.h", "param param;", "param param; __u64 more;", "the size of struct qnpu_cmd"),
    ],
)
def test_a_break_fails(tmp_path, header, pattern, replacement, named):
    assert named in breaks_after(tmp_path, header, (pattern, replacement))


def test_a_symbol_that_loses_its_version_fails(tmp_path):
    library = tmp_path / "libqrt.so.1"
    library.write_bytes(LIBRARY.read_bytes().replace(b"QRT_1\0", b"QRT_9\0"))
    assert "qrt_context_open@QRT_1" in breaks(tmp_path, library=library)


@pytest.mark.parametrize(
    "header, edits",
    [
        (
            "context.h",
            [
                (r"(struct qrt_counters \{[^}]*)", r"\1uint64_t more;"),
                (r"(enum qrt_priority \{)", r"int qrt_new(void); \1 QRT_PRIORITY_NEW = 9,"),
                ("size_t index", "const unsigned long renamed"),
            ],
        ),
        (
            "qnpu_accel.h",
            [
                (r"(struct qnpu_wait \{[^}]*)", r"\1__u64 more;"),
                ("__u32 pad;", "__u32 new_use;"),
                (r"QNPU_UAPI_MINOR \d+", "QNPU_UAPI_MINOR 999"),
            ],
        ),
    ],
)
def test_additions_pass(tmp_path, header, edits):
    assert breaks_after(tmp_path, header, *edits) == ""


def test_the_library_exports_what_the_headers_declare_and_no_more():
    text = re.sub(r"(?s:/\*.*?\*/)|#define.*", "", "".join(path.read_text() for path in HEADERS))
    declared = set(re.findall(r"QRT_API[^(;]*?(\w+)\(", text))
    listing = output("nm", "-D", "--defined-only", LIBRARY)
    exported = [name for kind, name in re.findall(r" (\w) (\S+)", listing) if kind != "A"]
    assert [name for name in exported if not re.fullmatch(r"qrt_\w+@@?QRT_[\d.]+", name)] == []
    assert {name.partition("@")[0] for name in exported} == declared


def test_the_static_library_keeps_to_its_own_names():
    names = re.findall(r" \w (\S+)", output("nm", "-g", "--defined-only", BUILD / "lib/libqrt.a"))
    assert "qrt_context_open" in names
    assert [name for name in names if not name.startswith(("qrt_", "qnpu_"))] == []


def test_one_header_includes_the_rest():
    included = set(re.findall(r"<qrt/(.*)>", (ROOT / "libqrt/include/qrt/qrt.h").read_text()))
    assert included == {path.name for path in HEADERS} - {"qrt.h"}


# A field that is added later could land in hidden padding, which old programs never zeroed.
@pytest.mark.parametrize("compiler", ["cc -xc -std=c99", "c++ -xc++ -std=c++11"])
def test_each_header_stands_alone_and_hides_no_padding(compiler):
    flags = ["-fsyntax-only", "-pedantic", "-Wall", "-Wextra", "-Wpadded", "-Werror"]
    headers = [*HEADERS, ROOT / "uapi/qnpu_cmd.h", ROOT / "uapi/qnpu_accel.h"]
    assert complaints(*compiler.split(), *flags, f"-I{ROOT}/libqrt/include", *headers) == ""


def test_the_first_release_gains_no_symbol():
    baseline = (ROOT / "tests/abi/baseline.inc").read_text()
    recorded = set(re.findall(r"(qrt_\w+)\W+QRT_1\b", baseline))
    exported = set(re.findall(r"(\w+)@@?QRT_1\n", output("nm", "-D", "--defined-only", LIBRARY)))
    assert len(recorded) == 128
    assert exported == recorded

# SPDX-License-Identifier: MIT
"""The manual pages that tools/man-page.awk makes from the public headers."""

import re
import shutil
import subprocess

import pytest

from support import ROOT

HEADER = """\
/* SPDX-License-Identifier: MIT */
/* About widgets. */
#define QRT_WIDGET_FAST (1u << 0)
#define QRT_UNRELATED 1

struct qrt_widget_options {
	uint64_t flags; /* QRT_WIDGET_* */
};

/* These are slow. */

/*
 * Spins @widget. It may take a C:\\path, or a
 * .npy file; see qrt_widget_stop().
 */
QRT_API enum qrt_status
qrt_widget_spin(struct qrt_widget *widget,
		const struct qrt_widget_options *options);
QRT_API void qrt_widget_twirl(void);
"""


def output(*command, text=None):
    done = subprocess.run(command, input=text, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def render(source):
    return output("groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=300n", text=source)


def sections(page):
    parts = re.split(r"^([A-Z][A-Z ]+)\n", page, flags=re.MULTILINE)[1:]
    return {
        name: " ".join(text.split()) for name, text in zip(parts[::2], parts[1::2], strict=True)
    }


@pytest.fixture(scope="module")
def exported(prefix):
    """The public functions, according to the linker."""
    symbols = output("nm", "--dynamic", "--defined-only", prefix / "lib/libqrt.so.1")
    names = sorted(re.findall(r" T (qrt_\w+)@@QRT_\d+$", symbols, re.MULTILINE))
    assert "qrt_nn_linear" in names
    return names


def test_each_exported_function_has_a_page_that_describes_it(prefix, exported, tmp_path):
    folder = prefix / "share/man/man3"
    assert sorted(path.stem for path in folder.glob("qrt_*.3")) == exported
    book = render("".join((folder / f"{name}.3").read_text() for name in exported))
    declarations = ""
    for name, page in zip(exported, re.split(r"^(?=NAME\n)", book, flags=re.M)[1:], strict=True):
        parts = sections(page)
        assert re.fullmatch(rf"{name} - \w+ .+", parts["NAME"]), f"{name} needs a comment"
        assert f"{name}(" in parts["SYNOPSIS"]
        assert set(re.findall(r"(qrt_\w+)\(3\)", parts["SEE ALSO"])) <= set(exported), name
        declarations += parts["SYNOPSIS"].replace("> ", ">\n", 1) + "\n"
    # The compiler refuses a synopsis that disagrees with its header.
    (tmp_path / "all.c").write_text(declarations)
    output("cc", "-Werror", "-fsyntax-only", f"-I{prefix}/include", tmp_path / "all.c")


@pytest.mark.skipif(not shutil.which("man"), reason="needs man")
def test_man_finds_each_function(prefix, exported):
    found = output("man", "-M", prefix / "share/man", "-w", *exported)
    assert found.split() == [f"{prefix}/share/man/man3/{name}.3" for name in exported]


def test_a_new_header(tmp_path):
    header = tmp_path / "widget.h"
    header.write_text(HEADER)
    awk = "awk", "-f", ROOT / "tools/man-page.awk"
    assert output(*awk, header).split() == ["qrt_widget_spin", "qrt_widget_twirl"]
    spin, twirl = (
        sections(render(output(*awk, "-v", f"name=qrt_widget_{verb}", header)))
        for verb in ("spin", "twirl")
    )
    assert spin["NAME"] == "qrt_widget_spin - spins widget"
    assert spin["SYNOPSIS"] == (
        "#include <qrt/widget.h> enum qrt_status "
        "qrt_widget_spin(struct qrt_widget *widget, const struct qrt_widget_options *options);"
    )
    assert spin["DESCRIPTION"] == (
        "Spins widget. It may take a C:\\path, or a .npy file; see qrt_widget_stop(). "
        "These are slow."
    )
    assert spin["DEFINITIONS"] == (
        "#define QRT_WIDGET_FAST (1u << 0) "
        "struct qrt_widget_options { uint64_t flags; /* QRT_WIDGET_* */ };"
    )
    assert spin["NOTES"] == "About widgets."
    assert spin["SEE ALSO"].startswith("qrt_widget_stop(3), qrt_error_message(3), libqrt(3)")
    assert twirl["DESCRIPTION"] == spin["DESCRIPTION"]
    assert spin.keys() - twirl.keys() == {"DEFINITIONS", "RETURN VALUE"}

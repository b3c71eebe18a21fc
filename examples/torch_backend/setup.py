"""Builds the extension against the installed PyTorch, and the MPI whose compiler is $MPICXX, or else mpicxx."""

import os
import re
import shlex
import subprocess
from pathlib import Path

from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CppExtension

HERE = Path(__file__).resolve().parent
INCLUDE = HERE.parent.parent / "include"


def mpi_flags() -> list[str]:
    compiler = os.environ.get("MPICXX", "mpicxx")
    try:
        return shlex.split(subprocess.check_output([compiler, "-show"], text=True))[1:]
    except (OSError, subprocess.CalledProcessError) as cause:
        raise SystemExit(f"coll_torch needs an MPI: install one, or set MPICXX to its C++ compiler ({cause})") from None


mpi = mpi_flags()
version = re.findall(r"#define COLL_VERSION_[A-Z]+ (\d+)", (INCLUDE / "coll/version.hpp").read_text())
native = CppExtension(
    "coll_torch._native",
    ["src/core.cpp", "src/module.cpp"],
    depends=[str(header) for folder in (HERE / "src", INCLUDE) for header in folder.rglob("*.[hi]pp")],
    include_dirs=[str(INCLUDE)],
    define_macros=[("COLL_SEPARATE_COMPILATION", None)],
    extra_compile_args=[
        *("-std=c++20", "-O2", "-g0", "-fvisibility=hidden", f"-fmacro-prefix-map={HERE}/src=coll_torch"),
        *(flag for flag in mpi if flag.startswith(("-I", "-D"))),
    ],
    extra_link_args=[flag for flag in mpi if not flag.startswith(("-I", "-D", "-f"))],
)
setup(version=".".join(version), ext_modules=[native], cmdclass={"build_ext": BuildExtension})

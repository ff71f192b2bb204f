# ruff: noqa: F821  (lit defines `config`)
import os
import shutil
from pathlib import Path

import lit.formats

source, build = Path(config.source_dir), Path(config.build_dir)

config.name = "tensorcore"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".test"]
config.excludes = ["Inputs", "unit"]
config.test_source_root = str(source / "test")
config.test_exec_root = str(build / "test")

# tools/dev keeps NumPy, and ptxas where it installed one, in build/venv.
venv = build / "venv" / "bin"
path = os.pathsep.join(
    [str(build / "bin"), config.llvm_tools_dir, os.environ["PATH"], str(venv)]
)
config.environment["PATH"] = path
config.environment["TENSORCORE_CACHE_DIR"] = str(build / "test" / "cache")
if shutil.which("ptxas", path=path):
    config.available_features.add("ptxas")

# First, because lit has a `%python` of its own and would read `%s` in `%source`.
config.substitutions[:0] = [
    ("%python", str(venv / "python") if venv.is_dir() else config.python),
    ("%docs", str(source / "docs")),
    ("%cmake", config.cmake),
    ("%cc", config.cc),
    ("%cxx", config.cxx),
    ("%include", str(source / "include")),
    ("%build", str(build)),
    ("%llvm_lib", config.llvm_lib_dir),
]

# ruff: noqa: F821  (lit defines `config`)
import lit.formats

config.name = "tensorcore-unit"
config.test_format = lit.formats.GoogleTest(".", ".unit")

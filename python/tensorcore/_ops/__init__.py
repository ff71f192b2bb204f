"""The public ops and layers, such as `matmul`, `linear`, `conv` and `attention`.

Each op checks its arguments and builds a function for their layouts, with `_ir`.
`_runtime.plans` compiles that function, caches it and launches it.
"""

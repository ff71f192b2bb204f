"""The Python tests. Run them with `pytest --pyargs tensorcore.tests`.

The wheel carries them, so they also run on a machine that has no LLVM. Most run on the
simulator, and again on a GPU if there is one. A test is skipped, with the reason, if
the machine lacks what it needs:

- Modules called `test_gpu_*` need a Hopper GPU and PyTorch.
- Modules called `test_mock_*` need the mock CUDA driver from a checkout's build.
- Tests of the manual, the wheel and the scripts need a checkout of the repository.
"""

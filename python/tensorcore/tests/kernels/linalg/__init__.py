"""Tests of the SIMT kernels, which run the linalg ops that use no tensor cores.

The folder is not called "simt", because `-k sim` would then select all of it.
"""

"""Tests of the GEMM kernels: dense, grouped, gated and sparse."""

"""Tests of the kernels for convolutions and their gradients."""

"""The back end of `torch.compile`, which is a pass inside Inductor.

`partition` finds each of the `contractions`, grows a region around it by `fusion`, and
puts a `launch` in its place. Inductor compiles the rest and allocates every buffer.
"""

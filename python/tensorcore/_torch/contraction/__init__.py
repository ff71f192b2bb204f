"""GEMMs and convolutions, and the pointwise ops that fuse into their epilogues."""

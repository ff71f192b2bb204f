"""A stand-in for ptxas that plants a fault: drop_tile.py PTXAS K ARGUMENT...

Block 0 loads zeros in place of the tiles at coordinate K. Both operands must be
stored along K, which makes K the first coordinate of their loads.
"""

import os
import re
import sys
from pathlib import Path

LOAD = re.compile(
    r"""(?P<head> (?:@!?%?\w+\s+)?
        cp\.async\.bulk\.tensor\.2d\.shared::\w+\.global [^;{]* \{ )
        (?P<k> [^,]+ ) (?P<tail> , [^;]* ; )""",
    re.VERBOSE,
)


def drop(ptx, k):
    # TMA fills out-of-bounds elements with zeros, and still completes the barrier.
    edited, loads = LOAD.subn(
        rf"""{{
        .reg .b32 drop_k, drop_block;
        .reg .pred drop;
        mov.u32 drop_block, %ctaid.x;
        mov.b32 drop_k, \g<k>;
        setp.eq.u32 drop, drop_block, 0;
        setp.eq.and.u32 drop, drop_k, {k}, drop;
        selp.b32 drop_k, 0x40000000, drop_k, drop;
        \g<head>drop_k\g<tail>
        }}""",
        ptx,
    )
    if not loads:
        sys.exit("drop_tile.py: the PTX has no TMA load")
    return edited


if __name__ == "__main__":
    ptxas, k, *arguments = sys.argv[1:]
    for path in map(Path, arguments):
        if path.is_file() and b"\n.target " in path.read_bytes():
            path.write_text(drop(path.read_text(), k))
    os.execv(ptxas, [ptxas, *arguments])

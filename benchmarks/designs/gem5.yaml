# Two sizes of L2 under gem5's out-of-order core. gem5.opt must be on the PATH.
designs:
  small: {simulator: gem5, binary: gem5.opt, memory: 128MiB, arguments: [--l2, 256KiB]}
  large: {simulator: gem5, binary: gem5.opt, memory: 128MiB, arguments: [--l2, 1MiB]}

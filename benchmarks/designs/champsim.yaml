# ChampSim's default core. `base` has an L2 of 512 KiB and an LLC of 2 MiB, and `large` twice both.
designs:
  base: {simulator: champsim, binary: champsim_base}
  large: {simulator: champsim, binary: champsim_large}

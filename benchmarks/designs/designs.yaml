# The default pair, and a third design that shares no cache's shape with what a capture keeps.
designs:
  small: {simulator: model, l2: {size: 256KiB, ways: 8}}
  large: {simulator: model, l2: {size: 2MiB, ways: 16}}
  deep:
    simulator: model
    l1d: {size: 48KiB, ways: 12}
    l2: {size: 384KiB, ways: 12}
    l3: {size: 3MiB, ways: 12}
    branch_counters: 4096

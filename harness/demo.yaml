# The demo's cells: one rack of four simulated servers.
cellTypes:
  T4-SERVER:
    childCellType: Tesla T4
    childCellNumber: 1
    childCellPriority: 10
    isNodeLevel: true
  L4-SERVER:
    childCellType: NVIDIA L4
    childCellNumber: 2
    childCellPriority: 40
    isNodeLevel: true
  V100-SERVER:
    childCellType: Tesla V100
    childCellNumber: 4
    childCellPriority: 60
    isNodeLevel: true
  A100-SERVER:
    childCellType: NVIDIA A100
    childCellNumber: 4
    childCellPriority: 90
    isNodeLevel: true
  RACK:
    childCellType: T4-SERVER
    childCellNumber: 4

cells:
- cellType: RACK
  cellId: rack
  cellChildren:
  - cellId: small
  - {cellId: video, cellType: L4-SERVER}
  - {cellId: train, cellType: A100-SERVER}
  - {cellId: lab, cellType: V100-SERVER}

scheduler:
  teams:
    vision: {namespaces: [vision], guarantee: {gpu: 2}}
  minRuntime: 0s  # by default a borrower runs for five minutes before it is reclaimed
  usage:
    window: 2s  # the default of a minute is longer than the demo

# As written for KubeShare: dashed models, any letter case, an anchor, and a key that is ignored.
celltypes:
  2080-NODE: &node {childCellType: NVIDIA-GeForce-RTX-2080-Ti, childCellNumber: 2, childCellPriority: 50, isNodeLevel: true}
  T4-NODE: {<<: *node, childCellType: Tesla-T4, childCellNumber: 1, childCellPriority: 20}
  2-NODES: {childCellType: 2080-NODE, childCellNumber: 2}
cells:
- cellType: 2-NODES
  cellChildren: [{cellId: one}, {cellId: two}]
- {cellType: T4-NODE, cellId: two}
virtualClusters: {}
scheduler: {policy: spread, queue: {gateAfter: 0}, topology: {numbers: enum}}

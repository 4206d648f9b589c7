# Every key of the cell file, and every setting.
cellTypes:
  T4-SERVER: {childCellType: Tesla T4, childCellNumber: 4, childCellPriority: 10, isNodeLevel: true}
  PAIR: {childCellType: NVIDIA A100, childCellNumber: 2, childCellPriority: 90}
  A100-SERVER: {childCellType: PAIR, childCellNumber: 2, isNodeLevel: true}
  RACK: {childCellType: T4-SERVER}
cells:
- cellType: RACK
  cellId: east
  cellChildren:
  - cellId: t4
  - {cellId: a100, cellType: A100-SERVER}
scheduler:
  policy: binpack
  gangTimeout: 10s
  queue: {reserveAfter: 30m, gateAfter: 20}
  quotas:
    default:
      gpu: 9.5
      memory: 400Gi
      models:
        NVIDIA A100: {gpu: 2.5, memory: 100Gi}
  topology: {annotation: example.com/links, numbers: scores}
  usage:
    window: 2m
    staleAfter: 5m
    hotMarginPercent: 30
    foreignMemoryMargin: 2Gi
    custom:
      utilization: gpu_busy_percent
      memory: gpu_used_bytes
      uuidLabel: id
      nodeLabel: host
      indexLabel: card

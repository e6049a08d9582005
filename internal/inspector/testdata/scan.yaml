name: scan
nodes:
  read: {queue: ocr}
edges: [{from: START, to: read}]

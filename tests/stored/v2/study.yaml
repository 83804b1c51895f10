datasets:
  table: {path: table.csv, target: y}
models:
  hybrid: {kind: serial, n_qubits: 2}
  logistic: {kind: logistic}
  boosting: {kind: boosting}
n_splits: 2
n_repeats: 1
max_epochs: 5
noise_levels: [0.1]
streams:
  task: classification
  datasets:
    table: {path: table.csv, target: y}
  models:
    hybrid: {kind: serial, n_qubits: 2}

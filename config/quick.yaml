# A few seconds' work, to see the workflow run. Too small to conclude anything from.
output_dir: results/quick
datasets:
  yeast: {bundled: yeast3}
models:
  hybrid: {kind: serial, n_qubits: 4, n_layers: 2}
  control: {kind: control, of: hybrid}
n_splits: 3
n_repeats: 1

# See what this study can show with `qverdict plan`, and run it with `qverdict run`.
# Relative paths start at the folder that you run it from.
output_dir: results
datasets:
  yeast: {bundled: yeast3}  # `qverdict datasets` lists the others
  # mine: {path: data.csv, target: y, drop: [id]}
models:
  hybrid: {kind: serial, n_qubits: 8, n_layers: 2}
  control: {kind: control, of: hybrid}  # classical, with as many parameters
  logistic: {kind: logistic}
  boosting: {kind: boosting}
# noise_levels: [0.001, 0.01, 0.05]

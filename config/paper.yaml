# What a typical paper reports: three classes and a regression, PCA into the circuit, a sweep over
# its size, and strong rivals, with every model tuned alike.
output_dir: results/paper
datasets:
  wine: {bundled: wine}
  diabetes: {bundled: diabetes}
models:
  hybrid: {kind: serial, encoder: pca, sweep: {n_qubits: [2, 4], n_layers: [1, 2]}}
  svm: {kind: svm}
  forest: {kind: forest}
n_repeats: 2
tuning: {n_trials: 3, inner_folds: 2}

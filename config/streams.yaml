# The same question on data that arrives over time. A no-change baseline is always added.
output_dir: results/online
streams:
  task: classification
  datasets:
    phishing: {bundled: phishing}
    bananas: {bundled: bananas}
    image_segments: {bundled: image_segments}
    shuttle: {bundled: shuttle}
  models:
    hybrid: {kind: serial, n_qubits: 8, n_layers: 2}
    control: {kind: control, of: hybrid}
    tree: {kind: river, estimator: river.tree.HoeffdingTreeClassifier}
    softmax: {kind: river, estimator: river.linear_model.SoftmaxRegression, scale: true}
  n_runs: 3
  window_size: 250
  max_samples: 10000

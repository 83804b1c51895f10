# The models of Bowles, Ahmed and Schuld (2024), "Better than classical?", on their three families
# of 300 rows, here with 4 features. As there, a 5-fold grid search picks each model's settings, and
# it is refitted on all 240 training rows. docs/kernels.md says what differs.
output_dir: results/better_than_classical
datasets:
  linearly_separable: {generated: {family: linearly_separable, n_features: 4}}
  hidden_manifold: {generated: {family: hidden_manifold, n_features: 4}}
  two_curves: {generated: {family: two_curves, n_features: 4}}
models:
  # Features are scaled to +-1, so an input_scale of pi / 2 gives their range of angles.
  iqp: {kind: kernel, feature_map: iqp, encoder: none, input_scale: 1.5707963267948966}
  projected: {kind: kernel, kernel: projected, feature_map: evolution, encoder: none}
  # H and then RY(pi/2 tanh(z)) make the state that RY(pi sigmoid(2z)) makes.
  dressed:
    kind: serial
    n_qubits: 4
    encoder_activation: sigmoid
    embedding_rotation: Y
    entangler: basic
  rbf: {kind: svm}
  network: {kind: mlp, params: {learning_rate_init: 0.01, n_iter_no_change: 100}}
scaling: minmax
oversample: false
validation_folds: null
loss: {kind: bce}
# On the curves every network starts on a long plateau, where the usual early stop would leave it.
patience: null
max_epochs: 300
metric: accuracy
n_repeats: 1
tuning:
  n_trials: 108 # every point of every grid
  inner_folds: 5
  search_spaces:
    iqp: {n_layers: [1, 5, 10], C: [0.1, 1, 10, 100]}
    projected:
      input_scale: [0.015708, 0.15708, 1.5708] # their times t, times pi / 2
      n_layers: [1, 3, 5]
      gamma_factor: [0.1, 1, 10]
      C: [0.1, 1, 10, 100]
    dressed: {lr: [0.001, 0.01, 0.1], n_layers: [1, 5, 10, 15]}
    rbf: {gamma: [0.001, 0.01, 0.1, 1], C: [0.1, 1, 10, 100]}
    network: {hidden_layer_sizes: [[100], [10, 10]]}

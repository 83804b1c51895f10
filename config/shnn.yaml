# The published SHNN. On yeast's 8 features it has 122 parameters, 102 live; its control has 101.
output_dir: results/shnn
protocol: published
datasets:
  yeast: {bundled: yeast3}
models:
  shnn:
    kind: serial
    encoder_activation: sigmoid
    embedding_rotation: Y
    entangler: strongly_entangling
    readout: first
    init_strategy: normal
  control: {kind: control, of: shnn}
n_splits: 10

# The shipped study: an 8-qubit hybrid against its matched control and two classical rivals.
# Every setting is described in docs/settings.md.
datasets:
  page_blocks: {bundled: page_blocks0}
  satimage: {bundled: satimage}
  kc1: {bundled: kc1}
  pc1: {bundled: pc1}
  yeast: {bundled: yeast3}
  abalone: {bundled: abalone_17_vs_7_8_9_10}
  # A synthetic positive control: a circuit made these labels, so the answer should be yes.
  circuit_labels: {generated: {family: circuit, n_rows: 600}}
models:
  hybrid: {kind: serial, n_qubits: 8, n_layers: 2}
  control: {kind: control, of: hybrid}
  logistic: {kind: logistic}
  boosting: {kind: boosting}
n_repeats: 8  # The default, 10, takes close to three minutes on two cores.
noise_levels: [0.001, 0.01, 0.05]
shifts:
  - {kind: gaussian, strength: 0.5}
  - {kind: offset, strength: 0.5}
  - {kind: dropout, strength: 0.2}

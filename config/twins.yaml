# Which part of the circuit does the work? The twins lack its entanglement, or its training.
output_dir: results/twins
datasets:
  yeast: {bundled: yeast3}
  page_blocks: {bundled: page_blocks0}
models:
  hybrid: {kind: serial}
  control: {kind: control, of: hybrid}
  separable: {kind: separable, of: hybrid}
  frozen: {kind: frozen, of: hybrid}
n_splits: 10
shots: [100, 1000]

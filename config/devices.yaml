# Does training under a device's noise pay? `noisy_clean`, the same hybrid trained without it, is added.
output_dir: results/devices
datasets:
  yeast: {bundled: yeast3}
noise_models:
  small_device:
    one_qubit: 0.0003
    two_qubit: 0.008
    readout: 0.015
    t1: 120e-6
    t2: 90e-6
    one_qubit_time: 35e-9
    two_qubit_time: 300e-9
    shots: 1000
models:
  noisy: {kind: serial, train_noise: small_device}

# The survey: a hybrid and a quantum kernel, their controls and a tuned rival, on 31 real tables.
#
# The tables follow from a rule that looks at no model's score. Of the bundled sets, take those that
#   - are real, which leaves out balance, car, kddcup, kr_vs_k, led7digit, monk and poker;
#   - have 100 to 2,500 rows, and at least 20 in each class;
#   - pass the checks that a user's file must, with no column left out or said to tell the target.
# Then keep one from each source: that with the most rows in its smallest class, and on a tie the
# larger. cm1, kc1 and pc1 are one source, as are australian and crx, and wdbc and wisconsin.
output_dir: results/survey
datasets:
  abalone_17_vs_7_8_9_10: {bundled: abalone_17_vs_7_8_9_10}
  airfoil: {bundled: airfoil}
  appendicitis: {bundled: appendicitis}
  australian: {bundled: australian}
  auto_mpg: {bundled: auto_mpg}
  bupa: {bundled: bupa}
  concrete: {bundled: concrete}
  contraceptive: {bundled: contraceptive}
  dermatology_6: {bundled: dermatology_6}
  diabetes: {bundled: diabetes}
  digits: {bundled: digits}
  ecoli1: {bundled: ecoli1}
  flaref: {bundled: flaref}
  german: {bundled: german}
  glass1: {bundled: glass1}
  haberman: {bundled: haberman}
  hepatitis: {bundled: hepatitis}
  iris: {bundled: iris}
  kc1: {bundled: kc1}
  mammographic: {bundled: mammographic}
  new_thyroid1: {bundled: new_thyroid1}
  page_blocks_1_3_vs_4: {bundled: page_blocks_1_3_vs_4}
  pima: {bundled: pima}
  saheart: {bundled: saheart}
  segment: {bundled: segment}
  spectf: {bundled: spectf}
  vehicle2: {bundled: vehicle2}
  wine: {bundled: wine}
  winequality_red_4: {bundled: winequality_red_4}
  wisconsin: {bundled: wisconsin}
  yeast1: {bundled: yeast1}
models:
  hybrid: {kind: serial}
  control: {kind: control, of: hybrid}
  kernel: {kind: kernel}
  kernel_control: {kind: control, of: kernel}
  boosting: {kind: boosting}
tuning:
  n_trials: 24  # The kernel's whole grid. Each control gets as many trials as its model.
  search_spaces:
    hybrid: {lr: [0.003, 0.01, auto, 0.04]}
    boosting: {max_leaf_nodes: [4, 31], min_samples_leaf: [5, 20]}
n_repeats: 4  # As many as fit in half an hour on two cores. The default is 10.

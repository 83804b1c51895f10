# From the repository's root: conda env create -f envs/conda.yaml && conda activate qverdict
name: qverdict
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.11
  - pip
  - pip:
      # Paths start at this file's folder.
      - --constraint constraints.txt
      - --editable ..[cluster]

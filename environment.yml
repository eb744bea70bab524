# From this folder: conda env create -f environment.yml && conda activate compass-core
name: compass-core
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python >=3.11,<3.14
  - pip
  # Snakemake is not on conda-forge, so pip installs everything, at the versions of the lock file.
  - pip:
      - -e .[locked]

# From the top of the checkout: conda env create -f environment.yml
# The dependencies are listed once, in pyproject.toml: jupyterlab, numpy, scikit-learn, OpenCV,
# matplotlib, seaborn, papermill and a few more.
name: bowlab
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.13  # uncapped, it can resolve to a version that has no wheels yet
  - pip
  - pip:
      - --editable .[test]

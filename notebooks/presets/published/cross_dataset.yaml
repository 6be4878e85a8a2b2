n_dictionaries: 15
n_runs: 15

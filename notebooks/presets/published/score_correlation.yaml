n_runs: 30

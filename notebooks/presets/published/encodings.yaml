n_runs: 5

n_runs: 10

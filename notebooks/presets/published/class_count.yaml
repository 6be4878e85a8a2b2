n_draws: 60
n_draws_between: 10

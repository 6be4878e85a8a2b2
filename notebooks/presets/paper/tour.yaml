datasets: [scenes15]
max_side: null
group_near_copies: false  # the papers split at random
n_words: 1000

datasets: [scenes15]
max_side: null
n_words: 1000

datasets: [scenes15, caltech101]
max_side: null
n_words: 1000
n_points: 100000
n_train: [30, 100]  # Caltech-101 stops at 29, since copies stay together

datasets: [caltech101]
max_side: null
n_words: 1000
class_counts: [1, 6, 12, 25, 50, 101]

datasets: [scenes15, caltech101, neu-steel, busi]
scales: [1.2, 1.7, 2.4, 3.4]
n_words: 64
n_components: 64
n_points: 30000
n_classes: 12
n_per_class: 30
n_queries: 10
source_counts: [1, 4, 16, 64, 256]
n_runs: 5

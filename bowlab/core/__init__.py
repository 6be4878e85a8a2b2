"""What every layer uses: errors, seeds, compilation, parallelism and the cache."""

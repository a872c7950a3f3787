"""Pure decision code: intervals, paired comparisons, the sequential gate and nightly drift."""

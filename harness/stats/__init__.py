"""General statistics: intervals, comparisons and sequential tests. Nothing here does I/O."""

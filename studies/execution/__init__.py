"""Where and in what order the jobs of a study run. Nothing here makes a number."""

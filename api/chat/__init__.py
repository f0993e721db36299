"""Translation between Chat Completions and the pipeline."""

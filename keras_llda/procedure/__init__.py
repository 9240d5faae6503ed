"""What `TopicModel` does around the public parts: folds, the refit, resuming and tuning."""

"""What a trained `TopicModel` does, a task a file."""

"""How `TopicModel` chooses settings, starts, trains, calibrates and checks a model."""

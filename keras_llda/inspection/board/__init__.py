"""The parts of `TopicBoard`: what it watches, what it shows, and the files it writes."""

"""From texts to terms: the tokeniser, the vocabulary, function words and repeats."""

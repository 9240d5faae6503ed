"""Tables, corpora, splits and batches. Only `batches` needs TensorFlow."""

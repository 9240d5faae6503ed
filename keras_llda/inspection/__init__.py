"""Ways to look at a model: TensorBoard, and an HTML report."""

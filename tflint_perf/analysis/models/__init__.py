"""What library names mean. This is the only place that knows how TensorFlow, Keras and Python spell things."""

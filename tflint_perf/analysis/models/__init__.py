"""What library names mean. Each model says what a call of TensorFlow, Keras or Python does to the interpreter."""

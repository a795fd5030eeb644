"""Tables that are trained to predict the class."""

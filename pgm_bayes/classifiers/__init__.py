"""The scikit-learn contract once, then one small file a classifier."""

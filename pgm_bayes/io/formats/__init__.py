"""The network and graph files of other programs."""

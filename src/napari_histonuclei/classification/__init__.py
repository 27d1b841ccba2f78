"""Classifiers of images, nuclei and pixels, with the machinery that they share."""

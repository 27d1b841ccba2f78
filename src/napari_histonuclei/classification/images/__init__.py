"""Classifies whole images, such as benign against malignant."""

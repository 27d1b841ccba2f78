"""What napari sees: readers, writers, samples and docks."""

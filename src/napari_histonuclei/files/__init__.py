"""Images, labels, annotations, settings and tables, in and out."""

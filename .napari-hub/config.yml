labels:
  ontology: EDAM-BIOIMAGING:alpha06
  terms:
    - 2D image
    - Bright-field microscopy
    - Cell segmentation
    - Object feature extraction
    - Image classification
    - Object classification
    - Pixel classification

name: napari-histonuclei
display_name: HistoNuclei
visibility: public
categories: [Segmentation, Measurement, Annotation, IO]
contributions:
  commands:
    - id: napari-histonuclei.segment
      title: Segment nuclei
      python_name: napari_histonuclei.plugin.docks.segment:SegmentDock
    - id: napari-histonuclei.stages
      title: Outline nuclei stage by stage
      python_name: napari_histonuclei.plugin.docks.stages:StagesDock
    - id: napari-histonuclei.stains
      title: Separate stains
      python_name: napari_histonuclei.plugin.docks.stages:StainsDock
    - id: napari-histonuclei.seeds
      title: Find nucleus seeds
      python_name: napari_histonuclei.plugin.docks.stages:SeedsDock
    - id: napari-histonuclei.regions
      title: Cut nucleus regions
      python_name: napari_histonuclei.plugin.docks.stages:RegionsDock
    - id: napari-histonuclei.boundaries
      title: Trace nucleus boundaries
      python_name: napari_histonuclei.plugin.docks.stages:BoundariesDock
    - id: napari-histonuclei.chromatin
      title: Split chromatin
      python_name: napari_histonuclei.plugin.docks.stages:ChromatinDock
    - id: napari-histonuclei.correct
      title: Correct nuclei
      python_name: napari_histonuclei.plugin.docks.correct:CorrectDock
    - id: napari-histonuclei.measure
      title: Measure nuclei
      python_name: napari_histonuclei.plugin.docks.measure:MeasureDock
    - id: napari-histonuclei.classify
      title: Classify images, nuclei or pixels
      python_name: napari_histonuclei.plugin.docks.classify:ClassifyDock
    - id: napari-histonuclei.batch
      title: Run on a folder
      python_name: napari_histonuclei.plugin.docks.batch:BatchDock
    - id: napari-histonuclei.read
      title: Open an image, slide, project or outlines
      python_name: napari_histonuclei.plugin.readers:get_reader
    - id: napari-histonuclei.write_project
      title: Save a project
      python_name: napari_histonuclei.plugin.writers:write_project
    - id: napari-histonuclei.write_outlines
      title: Save nuclei for QuPath
      python_name: napari_histonuclei.plugin.writers:write_outlines
    - id: napari-histonuclei.sample_synthetic
      title: Synthetic H&E tissue
      python_name: napari_histonuclei.plugin.samples:synthetic
    - id: napari-histonuclei.sample_synthetic_with_truth
      title: Synthetic H&E tissue, with its true nuclei
      python_name: napari_histonuclei.plugin.samples:synthetic_with_truth
    - id: napari-histonuclei.sample_ihc
      title: Colon, haematoxylin and DAB (real)
      python_name: napari_histonuclei.plugin.samples:ihc
    - id: napari-histonuclei.sample_skin
      title: Skin, H&E (real; downloads)
      python_name: napari_histonuclei.plugin.samples:skin
    - id: napari-histonuclei.sample_slide
      title: Slide CMU-1-Small-Region, H&E (real; downloads 2 MB)
      python_name: napari_histonuclei.plugin.samples:slide
  widgets:
    - {command: napari-histonuclei.segment, display_name: Segment}
    - {command: napari-histonuclei.stages, display_name: Stages}
    - {command: napari-histonuclei.stains, display_name: Stains}
    - {command: napari-histonuclei.seeds, display_name: Seeds}
    - {command: napari-histonuclei.regions, display_name: Regions}
    - {command: napari-histonuclei.boundaries, display_name: Boundaries}
    - {command: napari-histonuclei.chromatin, display_name: Chromatin}
    - {command: napari-histonuclei.correct, display_name: Correct}
    - {command: napari-histonuclei.measure, display_name: Measure}
    - {command: napari-histonuclei.classify, display_name: Classify}
    - {command: napari-histonuclei.batch, display_name: Batch}
  readers:
    - command: napari-histonuclei.read
      accepts_directories: true
      filename_patterns:
        - "*.png"
        - "*.jpg"
        - "*.jpeg"
        - "*.bmp"
        - "*.tif"
        - "*.tiff"
        - "*.btf"
        - "*.svs"
        - "*.ndpi"
        - "*.scn"
        - "*.mrxs"
        - "*.bif"
        - "*.dcm"
        - "*.vms"
        - "*.svslide"
        - "*.zarr"
        - "*.histonuclei"
        - "*.geojson"
        - "*.xml"
  writers:
    - command: napari-histonuclei.write_project
      display_name: HistoNuclei project
      layer_types: ["image*", "labels*", "shapes*", "points*"]
      filename_extensions: [.histonuclei]
    - command: napari-histonuclei.write_outlines
      display_name: QuPath GeoJSON
      layer_types: [labels]
      filename_extensions: [.geojson]
  sample_data:
    - command: napari-histonuclei.sample_synthetic
      key: synthetic
      display_name: Synthetic H&E tissue
    - command: napari-histonuclei.sample_synthetic_with_truth
      key: synthetic_with_truth
      display_name: Synthetic H&E tissue, with its true nuclei
    - command: napari-histonuclei.sample_ihc
      key: ihc
      display_name: Colon, haematoxylin and DAB (real)
    - command: napari-histonuclei.sample_skin
      key: skin
      display_name: Skin, H&E (real; downloads)
    - command: napari-histonuclei.sample_slide
      key: slide
      display_name: Slide CMU-1-Small-Region, H&E (real; downloads 2 MB)
  menus:
    napari/layers/segment:
      - command: napari-histonuclei.segment
      - command: napari-histonuclei.stages
      - command: napari-histonuclei.stains
      - command: napari-histonuclei.seeds
      - command: napari-histonuclei.regions
      - command: napari-histonuclei.boundaries
      - command: napari-histonuclei.chromatin
      - command: napari-histonuclei.batch
    napari/layers/annotate:
      - command: napari-histonuclei.correct
    napari/layers/measure:
      - command: napari-histonuclei.measure
    napari/layers/classify:
      - command: napari-histonuclei.classify

output_dir: outputs

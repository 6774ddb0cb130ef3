"""Making bags from raw data: molecules through RDKit, and images through OpenSlide and an encoder."""

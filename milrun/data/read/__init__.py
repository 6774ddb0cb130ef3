"""The first step of reading: from a file to a `RawTable`. A reader knows its format and nothing else."""

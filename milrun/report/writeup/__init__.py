"""What goes in a paper beside the results: the methods, the counts and the table of the cohort."""

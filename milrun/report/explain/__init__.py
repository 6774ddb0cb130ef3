"""What a model found: its telling instances, and the page that shows them."""

"""Opens the pickles and saved models of earlier releases. No model fitted today passes through here."""
